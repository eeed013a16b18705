"""The LoRAs and control vectors of one model."""

import itertools
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from kcpp import models
from kcpp._errors import RequestError
from kcpp._library.loading import Fetching, source_text
from kcpp._library.results import Adapter
from kcpp._library.runs import Engine
from kcpp.engine import adapters
from kcpp.engine.adapters import AdapterChoice, AdapterKind, unused_name


def with_scales(sources: Any) -> list[tuple[Any, Any]]:
    """Of `load`'s `lora` or `control_vectors`."""
    if isinstance(sources, Mapping):
        return list(sources.items())
    return [(source, 1.0) for source in (sources if isinstance(sources, list | tuple) else [sources])]


class LoadedAdapters:
    def __init__(self, engine: Engine, model: Path, fetching: Fetching) -> None:
        self._engine, self._model, self.fetching = engine, model, fetching
        self._loaded: list[adapters.Adapter] = []
        self._ids = itertools.count()
        self._changing = threading.Lock()

    def listed(self) -> list[Adapter]:
        return list(map(_public, self._loaded))

    def load(
        self, kind: AdapterKind, source: Any, name: str | None, scale: float, layers: Sequence[int] | None = None
    ) -> Adapter:
        self._engine.check_caller()
        choice = AdapterChoice.parse({"name": "" if name is None else name, "scale": scale, "layers": layers})
        with self.fetching() as report:
            file = models.resolve_adapter(source_text(source), kind, self._model, report)
        with self._changing:
            free_name = unused_name(name or file.name, self._loaded)
            if name and free_name != name:
                raise RequestError(f"an adapter called {name!r} is loaded already", "name")
            adapter = adapters.Adapter(next(self._ids), free_name, file.path, kind, choice.scale, choice.layers)
            self._become([*self._loaded, adapter])
        return _public(adapter)

    def unload(self, name: str) -> None:
        self._engine.check_caller()
        with self._changing:
            if all(each.name != name for each in self._loaded):
                offered = ", ".join(each.name for each in self._loaded) or "none"
                raise RequestError(f"no adapter called {name!r} is loaded. These are: {offered}", "name")
            self._become([each for each in self._loaded if each.name != name])

    def _become(self, loaded: list[adapters.Adapter]) -> None:
        with self._engine.native() as native:
            native.set_adapters(loaded)
        self._loaded = loaded


def _public(adapter: adapters.Adapter) -> Adapter:
    layers = (adapter.layers[0], adapter.layers[1]) if adapter.layers else None
    return Adapter(adapter.name, adapter.path, adapter.kind, adapter.scale, layers)
