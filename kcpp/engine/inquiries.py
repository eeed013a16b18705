"""Questions that need the adapter but no loaded model. llama.cpp may abort on a bad file, so see `inquire`."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from kcpp.engine import wire
from kcpp.engine.library import Library
from kcpp.engine.load_marshal import LoadMarshaller
from kcpp.engine.load_settings import LoadSettings
from kcpp.engine.memory_use import Device, MemoryEstimate
from kcpp.engine.worker_calls import WorkerCalls
from kcpp.engine.worker_process import WorkerProcess

Result = TypeVar("Result")

_ROOM = 1 << 16


async def inquire(question: Callable[..., Result], *arguments: Any) -> Result:
    """Calls a function of this module in a process of its own. If that dies, the result is an EngineError."""
    inquiry = _Inquiry(await WorkerProcess.start(verbose=False))
    return cast(Result, await inquiry.ask(question, arguments))


class _Inquiry(WorkerCalls):
    async def ask(self, question: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        try:
            return await self._call(wire.INQUIRE, question, arguments)
        finally:
            await self._worker.end(False, lambda: None)
            await self.wait_for_end()


def estimate_memory(path: Path, settings: LoadSettings) -> MemoryEstimate:
    """What loading the model would take now. No weights are read."""
    library = Library()
    marshaller = LoadMarshaller(library)
    (text,) = library.fetch(library.c.kcpp_model_estimate, marshaller.model_options(path, settings), rooms=[_ROOM])
    return MemoryEstimate.from_json(text)


def list_devices(rpc_hosts: str = "") -> list[Device]:
    """All but the CPU, in the order in which a model's layers go to them."""
    library = Library()
    marshaller = LoadMarshaller(library)
    (text,) = library.fetch(library.c.kcpp_list_devices, marshaller.names(rpc_hosts), rooms=[_ROOM])
    return [Device(**device) for device in json.loads(text)]
