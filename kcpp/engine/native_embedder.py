"""An embedding model or a reranker in this process."""

import itertools
import os
import typing
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

from kcpp._errors import EngineError
from kcpp.engine import machine
from kcpp.engine.embedding_values import FLOAT_BYTES, EmbedderInfo, EmbedderSettings, Embeddings, EmbedRequest, Pooling
from kcpp.engine.library import Library, utf8
from kcpp.engine.marshal import Marshaller

_ATTENTIONS = {"auto": "AUTO", "causal": "CAUSAL", "non-causal": "BIDIRECTIONAL"}


def embedder_options(library: Library, keep: list[Any], path: Path, settings: EmbedderSettings) -> Any:
    """`keep` must outlive the struct."""
    return library.struct(
        "kcpp_embedder_options",
        **library.text_fields(keep, path=os.fsencode(path), turn_folder=os.fsencode(settings.turn_folder)),
        available_memory=machine.available_memory(),
        threads=settings.threads or machine.thread_limit() or 0,
        gpu_layers=settings.gpu_layers,
        kernels=getattr(library.c, f"KCPP_KERNELS_{settings.kernels.upper()}"),
        context_size=settings.context_size,
        pooling=getattr(library.c, f"KCPP_POOLING_{settings.pooling.upper()}"),
        attention=getattr(library.c, f"KCPP_ATTENTION_{_ATTENTIONS[settings.attention]}"),
    )


class NativeEmbedder:
    """Any thread may call `embed`, and calls that run at the same time share passes. `close` comes after them all."""

    def __init__(self, path: Path, settings: EmbedderSettings, verbose: bool = False) -> None:
        self._library = library = Library(verbose)
        self._c = library.c
        keep: list[Any] = []
        options = embedder_options(library, keep, path, settings)
        handle = library.ffi.new("kcpp_embedder**")
        library.call(self._c.kcpp_embedder_open, options, handle)
        self._handle = handle[0]
        self.info = self._describe()

    def close(self) -> None:
        handle, self._handle = self._handle, self._library.ffi.NULL
        self._c.kcpp_embedder_close(handle)

    def pulse(self) -> int:
        return int(self._c.kcpp_embedder_pulse(self._handle))

    def embed(self, request: EmbedRequest, goes_on: Callable[[float], bool] | None = None) -> Embeddings:
        """`goes_on` gets the fraction that is done. False from it ends the call with an EngineError."""
        library, marshaller = self._library, Marshaller(self._library)
        keep: list[Any] = []
        fields = {} if request.query is None else library.text_fields(keep, query=utf8(request.query))
        if goes_on:
            fields["on_progress"] = library.ffi.callback("kcpp_progress_callback", lambda done, _: goes_on(done))
        if all(isinstance(each, str) for each in request.inputs):
            fields["texts"] = marshaller.strings(cast(list[str], request.inputs))
        else:
            lists = cast(list[list[int]], request.inputs)
            fields["tokens"] = marshaller.tokens(list(itertools.chain(*lists)), "input")
            fields["token_counts"] = library.ffi.new("size_t[]", list(map(len, lists)))
            fields["token_list_count"] = len(lists)
        given = library.struct(
            "kcpp_embed_request",
            **fields,
            pooling=self._pooling(request.pooling),
            dimensions=request.dimensions,
            norm=request.norm,
            truncate=request.truncate,
        )
        sizes = (self.info.dimensions * FLOAT_BYTES, library.ffi.sizeof("kcpp_embedded"))
        rooms = [size * len(request.inputs) for size in sizes]
        filled = library.fetch(self._c.kcpp_embed, self._handle, given, rooms=rooms, allow=(self._c.KCPP_CANCELLED,))
        if not filled:
            raise EngineError("The embedding was cancelled")
        records = library.ffi.from_buffer("kcpp_embedded[]", filled[1])
        counts = ([getattr(each, name) for each in records] for name in ("tokens", "truncated_tokens", "vectors"))
        dimensions = 1 if request.query is not None else request.dimensions or self.info.dimensions
        return Embeddings(filled[0], dimensions, *counts)

    def count_tokens(self, text: str) -> int:
        """With no room for its vector, a text is measured and not computed."""
        library, marshaller = self._library, Marshaller(self._library)
        keep: list[Any] = []
        kind = (
            library.text_fields(keep, query=b"") if self.info.pooling == "rank" else {"pooling": self._pooling("none")}
        )
        given = library.struct("kcpp_embed_request", texts=marshaller.strings([text]), truncate=True, **kind)
        record = library.struct("kcpp_embedded")
        records = library.struct("kcpp_buffer", data=library.ffi.cast("char*", record), capacity=record.size)
        arguments = (self._handle, given, library.struct("kcpp_buffer"), records)
        library.call(self._c.kcpp_embed, *arguments, allow=(self._c.KCPP_BUFFER_TOO_SMALL,))
        return int(record.tokens + record.truncated_tokens)

    def _pooling(self, pooling: Pooling) -> int:
        return int(getattr(self._c, f"KCPP_POOLING_{pooling.upper()}"))

    def _describe(self) -> EmbedderInfo:
        info = self._library.struct("kcpp_embedder_info")
        self._library.call(self._c.kcpp_embedder_describe, self._handle, info)
        pooling = next(each for each in typing.get_args(Pooling) if self._pooling(each) == info.pooling)
        return EmbedderInfo(
            info.parameters, info.dimensions, info.context_size, pooling, info.threads, bool(info.uses_gpu)
        )
