"""An embedding model or a reranker in this process."""

import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from pydantic import Field

from kcpp import models
from kcpp._errors import RequestError
from kcpp._library import logs
from kcpp._library.asking import listed, text_or_tokens
from kcpp._library.keywords import in_callers_words, suggesting
from kcpp._library.kinds import FloatArray, Prompt, Source
from kcpp._library.lifetime import Lifetime
from kcpp._library.loading import Fetching, lasting, load_settings
from kcpp._library.results import Progress, Ranked
from kcpp._library.waiting import aside
from kcpp._settings import INT32_MAX, Settings
from kcpp.engine.embedding_values import Attention, EmbedderSettings, Embeddings, EmbedRequest, Pooling
from kcpp.engine.native_embedder import NativeEmbedder

_Pooled: TypeAlias = Literal["auto", "mean", "cls", "last"]


class _Opening(Settings):
    context_size: int = Field(0, ge=0, le=INT32_MAX)
    pooling: Pooling = "auto"
    attention: Attention = "auto"


class _Asking(Settings):
    pooling: _Pooled = "auto"
    norm: int = Field(-1, ge=-1, le=INT32_MAX)
    dimensions: int = Field(0, ge=1, le=INT32_MAX)
    truncate: bool = False
    top_n: int | None = Field(None, ge=0)


class Embedder:
    """An open embedding model or reranker, as `load_embedder` gives it. Any thread may use it."""

    __module__ = "kcpp"  # as pickles name it

    def __init__(
        self, source: Source, on_progress: Callable[[Progress], object] | None, options: Mapping[str, Any]
    ) -> None:
        self._options = {name: value for name, value in options.items() if value is not None}
        with in_callers_words():
            self._source, settings = lasting(source), _settings(self._options)
            if "download_dir" in self._options:
                self._options["download_dir"] = lasting(self._options["download_dir"], "download_dir")
            fetching = Fetching(on_progress, self._options.get("download_dir"))
            with fetching() as report:
                resolved = models.resolve(self._source, report)
            self._path, self._name = resolved.path, models.shown_name(resolved, models.inspect_embedder(resolved.path))
            logs.follow_level()
            fetching.tell(Progress("loading", self._name, None))
            self._native = aside(lambda _: NativeEmbedder(resolved.path, settings), discard=NativeEmbedder.close)
        self._lifetime = Lifetime(self._name, lambda: None, self._native.close)
        self._lifetime.end_with(self)

    @suggesting
    def embed(
        self,
        inputs: str | Sequence[Prompt],
        *,
        pooling: _Pooled = "auto",
        norm: int | None = 2,
        dimensions: int | None = None,
        truncate: bool = False,
    ) -> FloatArray:
        """A vector for one text, or a row for each of a list of texts or of token lists."""
        asked = _Asking.parse({"pooling": pooling, "norm": norm, "dimensions": dimensions, "truncate": truncate})
        if asked.pooling == "auto" and self.pooling == "none":
            raise RequestError("this model has none of its own; give 'mean', 'cls' or 'last'", "pooling")
        prompts = [inputs] if isinstance(inputs, str) else listed(inputs, "inputs")
        if not prompts:
            return np.empty((0, asked.dimensions or self.dimensions), np.float32)
        rows = _rows(self._run(prompts, asked, asked.pooling))
        return rows[0] if isinstance(inputs, str) else rows

    @suggesting
    def embed_tokens(
        self, input: Prompt, *, norm: int | None = 2, dimensions: int | None = None, truncate: bool = False
    ) -> FloatArray:
        """A row for each token of one text or token list."""
        asked = _Asking.parse({"norm": norm, "dimensions": dimensions, "truncate": truncate})
        return _rows(self._run([input], asked, "none"))

    @suggesting
    def rerank(
        self, query: str, documents: Sequence[str], *, top_n: int | None = None, truncate: bool = False
    ) -> list[Ranked]:
        """The documents by how well they answer the query, the best first."""
        asked, texts = _Asking.parse({"top_n": top_n, "truncate": truncate}), listed(documents, "documents")
        if not isinstance(query, str) or not all(isinstance(text, str) for text in texts):
            raise RequestError("The query and each document should be a string.")
        logits = _rows(self._run(texts, asked, "auto", query))[:, 0].tolist() if texts else []
        ranked = [
            Ranked(index, texts[index], (1 + math.tanh(logit / 2)) / 2, logit) for index, logit in enumerate(logits)
        ]
        return sorted(ranked, key=lambda each: -each.logit)[: asked.top_n]

    def count_tokens(self, text: str) -> int:
        """As the model reads it, with its opening and closing tokens."""
        if not isinstance(text, str):
            raise RequestError(f"should be a string, not {type(text).__name__}", "text")
        with self._lifetime.use():
            return self._native.count_tokens(text)

    @property
    def name(self) -> str:
        return self._name

    @property
    def path(self) -> Path:
        """The GGUF file that is loaded."""
        return self._path

    @property
    def dimensions(self) -> int:
        return self._native.info.dimensions

    @property
    def context_size(self) -> int:
        """The most tokens in one input."""
        return self._native.info.context_size

    @property
    def pooling(self) -> str:
        """`mean`, `cls`, `last`, `none`, or `rank` for a reranker."""
        return self._native.info.pooling

    @property
    def closed(self) -> bool:
        return self._lifetime.closed

    def close(self) -> None:
        """Ends running calls and frees the model. Any thread may call this, any number of times."""
        self._lifetime.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<kcpp.Embedder {self.name!r}{', closed' if self.closed else ''}>"

    def __getstate__(self) -> dict[str, Any]:
        return {"source": self._source, "options": self._options}

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        Embedder.__init__(self, state["source"], None, state["options"])

    def _run(self, given: Sequence[Any], asked: _Asking, pooling: Pooling, query: str | None = None) -> Embeddings:
        inputs: list[Any] = [text_or_tokens(each, "inputs") for each in given]
        if len({isinstance(each, str) for each in inputs}) > 1:
            raise RequestError("should be all texts, or all lists of token ids", "inputs")
        request = EmbedRequest(inputs, query, pooling, asked.dimensions, asked.norm, asked.truncate)
        with in_callers_words(), self._lifetime.use():
            return aside(lambda goes_on: self._native.embed(request, lambda done: goes_on(done) and not self.closed))


def _settings(options: Mapping[str, Any]) -> EmbedderSettings:
    own = _Opening.parse(options)
    shared = load_settings({name: options[name] for name in ("threads", "gpu_layers", "kernels") if name in options})
    return EmbedderSettings(
        own.context_size, shared.threads, shared.gpu_layers, shared.kernels, own.pooling, own.attention
    )


def _rows(embeddings: Embeddings) -> FloatArray:
    return np.frombuffer(embeddings.values, np.float32).reshape(-1, embeddings.dimensions).copy()


@suggesting
def load_embedder(
    source: Source,
    *,
    context_size: int | None = None,
    pooling: Pooling = "auto",
    attention: Attention = "auto",
    threads: int | None = None,
    gpu_layers: int | Literal["all"] | None = None,
    kernels: Literal["auto", "avx2", "stock"] = "auto",
    on_progress: Callable[[Progress], object] | None = None,
    download_dir: Source | None = None,
) -> Embedder:
    """Opens an embedding model or a reranker, named as for `load`. Raises ModelError."""
    options: dict[str, Any] = {
        "context_size": context_size,
        "pooling": pooling,
        "attention": attention,
        "threads": threads,
    }
    options |= {"gpu_layers": gpu_layers, "kernels": kernels}
    return Embedder(source, on_progress, {**options, "download_dir": download_dir})
