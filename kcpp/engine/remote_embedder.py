"""An embedding model or a reranker in a worker process of its own, for asyncio."""

import asyncio
from pathlib import Path
from typing import Self, cast

from kcpp._errors import EngineError, ModelError
from kcpp.engine import wire
from kcpp.engine.embedding_values import EmbedderInfo, EmbedderSettings, Embeddings, EmbedRequest
from kcpp.engine.worker_calls import WorkerCalls
from kcpp.engine.worker_process import WorkerProcess


class RemoteEmbedder(WorkerCalls):
    info: EmbedderInfo

    @classmethod
    async def open(cls, path: Path, settings: EmbedderSettings, verbose: bool = False, hang_timeout: int = 0) -> Self:
        """Cancelling this call ends the worker, however far the load has come."""
        embedder = cls(await WorkerProcess.start(verbose), hang_timeout)
        try:
            embedder.info = await embedder._call(wire.OPEN_EMBEDDER, path, settings, verbose)
        except BaseException as error:
            await embedder.close()
            if isinstance(error, ModelError | EngineError):
                raise ModelError(f"Cannot load {path}: {error}") from None
            raise
        embedder._watchdog.may_wait_for_a_device = embedder.info.uses_gpu
        return embedder

    @property
    def has_ended(self) -> bool:
        return self._receiver.done()

    async def close(self) -> None:
        await self._worker.end(False, lambda: None)
        await self.wait_for_end()

    async def embed(self, request: EmbedRequest) -> Embeddings:
        """Cancelling this call drops the inputs that have not been computed."""
        call_id, answer = self._start("embed", request)
        try:
            return cast(Embeddings, await answer)
        except asyncio.CancelledError:
            self._worker.send(wire.Call(next(self._ids), "cancel", (call_id,)))
            raise
