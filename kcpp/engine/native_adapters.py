"""Keeps the adapters of a model in this process as its caller wants them."""

import itertools
import os
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from kcpp._errors import ModelError, RequestError
from kcpp.engine.adapters import KIND_TITLES, Adapter, AdapterSettings
from kcpp.engine.library import Library

_Source = tuple[int, Path, str]


def _source(adapter: Adapter) -> _Source:
    return adapter.id, adapter.path, adapter.kind


class NativeAdapters:
    """The engine's own ids are never used twice, so a request cannot get an adapter that took another's place."""

    def __init__(self, library: Library, model: Callable[[], Any]) -> None:
        self._library, self._model = library, model
        self._fresh_ids = itertools.count()
        self._changing = threading.Lock()
        self._loaded: tuple[Sequence[Adapter], dict[_Source, int]] = ((), {})

    def replace(self, adapters: Sequence[Adapter]) -> None:
        if len({each.id for each in adapters}) < len(adapters) or len({each.name for each in adapters}) < len(adapters):
            raise RequestError("each needs an id and a name of its own", "adapters")
        with self._changing:
            before = self._loaded[1]
            after = dict(before)
            try:
                for adapter in adapters:
                    if _source(adapter) not in after:
                        after[_source(adapter)] = self._load(adapter)
                self._loaded = (tuple(adapters), {source: after[source] for source in map(_source, adapters)})
            finally:
                for source in after.keys() - self._loaded[1].keys():
                    self._library.call(self._library.c.kcpp_adapter_unload, self._model(), after[source])

    def uses_for(self, settings: AdapterSettings) -> Any:
        """An array of kcpp_adapter_use."""
        adapters, ids = self._loaded
        size = self._library.ffi.sizeof("kcpp_adapter_use")
        uses = [
            (size, ids[_source(each)], each.scale, *(each.layers or (0, 0)))
            for each in settings.adapters_among(adapters)
        ]
        return self._library.ffi.new("kcpp_adapter_use[]", uses)

    def _load(self, adapter: Adapter) -> int:
        library = self._library
        keep: list[Any] = []
        options = library.struct(
            "kcpp_adapter_options",
            **library.text_fields(keep, path=os.fsencode(adapter.path)),
            id=next(self._fresh_ids),
            kind=getattr(library.c, f"KCPP_ADAPTER_{adapter.kind.upper()}"),
        )
        try:
            library.call(library.c.kcpp_adapter_load, self._model(), options)
        except ModelError as error:
            raise ModelError(f"Cannot use {adapter.path} as a {KIND_TITLES[adapter.kind]}: {error}.") from None
        return int(options.id)
