"""A reply while it is being written."""

import asyncio
import time
from collections.abc import Container
from dataclasses import asdict, replace

from kcpp.engine.values import Finished, FinishReason, Text
from kcpp.stories.reading import Json
from kcpp.stories.records import Node, Status
from kcpp.stories.token_spans import TokenSpans
from kcpp.stories.tree import units

_CONFLICT = "The bans and the grammar left no way to go on"
_ADDED_UP = ("generated_tokens", "reasoning_tokens", "generation_seconds", "drafted_tokens", "accepted_drafts")


class Reply:
    def __init__(self, story_id: str, node: Node, control_tokens: Container[int]) -> None:
        self.story_id, self.node = story_id, node.model_copy()
        self.unsaved_tokens: list[Json] = []
        self.is_unsaved = self.follows_a_blank_line = False
        self.progress: Json | None = None  # the last event about reading the prompt, until text comes
        self.stop_asked = asyncio.Event()
        self.ended = asyncio.Event()
        self.settled = asyncio.Event()  # ended, and saved unless the disk refuses
        self._spans = TokenSpans(units(node.text), control_tokens)
        self._thinking_since: float | None = None
        self._thinking_seconds = 0.0

    @property
    def written(self) -> Json:
        return self.node.model_dump(include={"text", "reasoning", "status", "error", "stats"})

    def add(self, event: Text) -> Json:
        now = time.monotonic()
        if self._thinking_since is not None:
            self._thinking_seconds += now - self._thinking_since
        is_thinking = not event.text and (event.reasoning or self._thinking_since is not None)
        self._thinking_since = now if is_thinking else None
        if self.follows_a_blank_line:  # as a text's end it is a rare token, after which models add a third line break
            event = replace(event, text=event.text.lstrip("\n"))
            self.follows_a_blank_line = not event.text
        self.node.text += event.text
        self.node.reasoning += event.reasoning
        tokens = self._spans.add(event)
        self.unsaved_tokens += tokens
        self.is_unsaved, self.progress = True, None
        return {
            "type": "text",
            "node": self.node.id,
            "text": event.text,
            "reasoning": event.reasoning,
            "tokens": tokens,
        }

    def finish(self, event: Finished, model: str) -> None:
        self.unsaved_tokens += self._spans.add(Text(""), is_last=True)
        earlier = self.node.stats or {}  # of the part that was continued
        stats = {"drafted_tokens": 0, "accepted_drafts": 0} | asdict(event.usage)
        stats |= {"reasoning_seconds": self._thinking_seconds, "tokens_per_second": event.usage.writing_speed}
        for name in (*_ADDED_UP, "reasoning_seconds"):
            stats[name] += earlier.get(name, 0)
        rewinds = dict(earlier.get("rewinds", {}))
        rewinds |= {phrase: count + rewinds.get(phrase, 0) for phrase, count in event.rewinds.items()}
        if event.usage.prompt_tokens:
            rounded = {name: round(value, 3) for name, value in stats.items()}
            self.node.stats = rounded | {"model": model, "seed": event.seed, "rewinds": rewinds}
        match event.reason:
            case FinishReason.CANCELLED:
                self.break_off()
            case FinishReason.ERROR | FinishReason.CONFLICT:
                self.end("error", event.detail or _CONFLICT)
            case reason:
                self.end("length" if reason is FinishReason.LENGTH else "")

    def break_off(self) -> None:
        self.end("stopped" if self.stop_asked.is_set() else "unfinished")

    def end(self, status: Status, error: str = "") -> None:
        if not self.ended.is_set():
            self.node.status, self.node.error, self.is_unsaved = status, error, True
            self.ended.set()
