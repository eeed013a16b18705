"""Questions that need the adapter but no loaded model. llama.cpp may abort on a bad file, so see `inquire`."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar, cast

from kcpp.engine import wire
from kcpp.engine.embedding_values import EmbedderSettings
from kcpp.engine.library import Library
from kcpp.engine.load_marshal import LoadMarshaller
from kcpp.engine.load_settings import LoadSettings
from kcpp.engine.memory_use import Device, MemoryEstimate
from kcpp.engine.native_embedder import embedder_options
from kcpp.engine.worker_calls import WorkerCalls
from kcpp.engine.worker_process import WorkerProcess

Result = TypeVar("Result")

_ROOM = 1 << 16


async def inquire(question: Callable[..., Result], *arguments: Any) -> Result:
    """Calls a module's function in a process of its own. If that dies, the result is an EngineError."""
    inquiry = _Inquiry(await WorkerProcess.start(verbose=False))
    return cast(Result, await inquiry.ask(question, arguments))


class _Inquiry(WorkerCalls):
    async def ask(self, question: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        try:
            return await self._call(wire.INQUIRE, question, arguments)
        finally:
            await self._worker.end(False, lambda: None)
            await self.wait_for_end()


def estimate_memory(
    path: Path, settings: LoadSettings, embedders: Sequence[tuple[Path, EmbedderSettings]] = ()
) -> MemoryEstimate:
    """What loading the model would take now, after the `embedders`. No weights are read."""
    library = Library()
    marshaller = LoadMarshaller(library)
    taken: Counter[str] = Counter()
    for embedder in embedders:
        taken.update({place.name: place.total for place in estimate_embedder(*embedder).places})
    options = marshaller.model_options(path, settings)
    free_ram = options.available_memory
    options.available_memory = max(free_ram - taken["RAM"], 1)
    options.placement.fit_margin_bytes += max((taken[name] for name in taken if name != "RAM"), default=0)
    estimate = MemoryEstimate.from_json(*library.fetch(library.c.kcpp_model_estimate, options, rooms=[_ROOM]))
    places = tuple(
        replace(
            place,
            companions=place.companions + taken[place.name],
            available=free_ram if place.name == "RAM" else place.available,
        )
        for place in estimate.places
    )
    return replace(estimate, places=places)


def estimate_embedder(path: Path, settings: EmbedderSettings) -> MemoryEstimate:
    library = Library()
    keep: list[Any] = []
    options = embedder_options(library, keep, path, settings)
    return MemoryEstimate.from_json(*library.fetch(library.c.kcpp_embedder_estimate, options, rooms=[_ROOM]))


def list_devices(rpc_hosts: str = "") -> list[Device]:
    """All but the CPU, in the order in which a model's layers go to them."""
    library = Library()
    marshaller = LoadMarshaller(library)
    (text,) = library.fetch(library.c.kcpp_list_devices, marshaller.names(rpc_hosts), rooms=[_ROOM])
    return [Device(**device) for device in json.loads(text)]
