"""Drives a model in the test's own process."""

import contextlib
import itertools

from kcpp.engine.generation_settings import GenerationSettings
from kcpp.engine.load_settings import LoadSettings
from kcpp.engine.native import NativeModel
from kcpp.engine.values import Finished, Request, Text

_ids = itertools.count()


def opened(path, **settings):
    """Without drafts unless they are asked for: they depend on the clock, and so would the rounding."""
    usual = {"context_size": 1024, "pool_size": 2048, "no_draft": True}
    return contextlib.closing(NativeModel(path, LoadSettings(**usual | settings)))


def complete_all(model, requests):
    """Submits them at once, and gives each one's text and last event."""
    ids = [next(_ids) for _ in requests]
    for request_id, request in zip(ids, requests, strict=True):
        model.submit(request_id, request)
    texts, endings = dict.fromkeys(ids, ""), {}
    while len(endings) < len(ids):
        request_id, event = model.wait_event()
        if isinstance(event, Text):
            texts[request_id] += event.text
        elif isinstance(event, Finished):
            endings[request_id] = event
    return [(texts[request_id], endings[request_id]) for request_id in ids]


def complete(model, prompt, **settings):
    return complete_all(model, [Request(prompt, GenerationSettings(**settings))])[0]
