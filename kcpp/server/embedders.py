"""Keeps the embedding model and the reranker. Each has its own process, which no swap of the text model touches."""

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from kcpp._errors import EngineError
from kcpp.engine.embedding_values import EmbedderInfo, EmbedderSettings, Embeddings, EmbedRequest
from kcpp.engine.remote_embedder import RemoteEmbedder
from kcpp.server.served import Served


class KeptEmbedder:
    """Loaded again by the first request after a crash."""

    info: EmbedderInfo

    def __init__(
        self, path: Path, settings: EmbedderSettings, verbose: bool, hang_timeout: int, note: Callable[[str], None]
    ) -> None:
        self.name = path.stem
        self.settings = settings
        self._path, self._verbose, self._hang_timeout, self._note = path, verbose, hang_timeout, note
        self._opening = asyncio.Lock()
        self._remote: RemoteEmbedder | None = None

    async def open(self) -> RemoteEmbedder:
        async with self._opening:
            if self._remote and self._remote.has_ended:
                self._note(f"Loading {self.name} again, since {await self._remote.wait_for_end()}.")
                self._remote = None
            if not self._remote:
                _restore_turn_folder(self.settings)
                self._remote = await RemoteEmbedder.open(self._path, self.settings, self._verbose, self._hang_timeout)
                self.info = self._remote.info
            return self._remote

    async def close(self) -> None:
        if self._remote:
            await self._remote.close()


@dataclass
class Embedders:
    embedding: KeptEmbedder | None = None
    ranking: KeptEmbedder | None = None
    on_done: Callable[[EmbedRequest, Embeddings, float], None] = lambda _request, _result, _seconds: None
    _takes_turns: Served | None = field(default=None, init=False)

    @property
    def by_name(self) -> dict[str, KeptEmbedder]:
        return {each.name: each for each in (self.embedding, self.ranking) if each}

    async def compute(self, embedder: KeptEmbedder, request: EmbedRequest, beside: Served | None) -> Embeddings:
        """`beside` is the text model, if one is loaded."""
        clock = asyncio.get_running_loop().time
        started = clock()
        if beside and beside is not self._takes_turns and _uses_the_cpu(beside):
            _restore_turn_folder(embedder.settings)
            with contextlib.suppress(EngineError):  # it has just been closed, and computes no more
                await beside.model.take_turns(embedder.settings.turn_folder)
            self._takes_turns = beside
        result = await (await embedder.open()).embed(request)
        self.on_done(request, result, clock() - started)
        return result


def _restore_turn_folder(settings: EmbedderSettings) -> None:
    """Some systems clear their temporary files after a few days."""
    with contextlib.suppress(OSError):
        Path(settings.turn_folder).mkdir(0o700)


def _uses_the_cpu(served: Served) -> bool:
    return not served.info.gpu_layers or served.info.gpu_layers < served.info.layers
