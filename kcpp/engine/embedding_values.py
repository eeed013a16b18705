"""What goes into an embedding model or a reranker, and what comes out."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

Pooling = Literal["auto", "none", "mean", "cls", "last", "rank"]
Attention = Literal["auto", "causal", "non-causal"]
FLOAT_BYTES = 4


@dataclass(frozen=True)
class EmbedderSettings:
    """As kcpp_embedder_options in expose.h."""

    context_size: int = 0
    threads: int = 0
    gpu_layers: int = 0
    kernels: str = "auto"
    pooling: Pooling = "auto"
    attention: Attention = "auto"
    turn_folder: str = ""


@dataclass(frozen=True)
class EmbedderInfo:
    parameters: int
    dimensions: int
    context_size: int
    pooling: Pooling
    threads: int
    uses_gpu: bool


@dataclass(frozen=True)
class EmbedRequest:
    """As kcpp_embed_request in expose.h. With a `query`, each text gets one value: its logit."""

    inputs: Sequence[str] | Sequence[Sequence[int]]
    query: str | None = None
    pooling: Pooling = "auto"
    dimensions: int = 0
    norm: int = 2
    truncate: bool = True


@dataclass(frozen=True)
class Embeddings:
    """`values` has every vector's floats in order. The lists have an entry for each input."""

    values: bytes
    dimensions: int
    tokens: Sequence[int]
    truncated_tokens: Sequence[int]
    vector_counts: Sequence[int]

    def __iter__(self) -> Iterator[list["memoryview[float]"]]:
        """Each input's vectors: one, or without pooling one for each token."""
        floats, size = memoryview(self.values).cast("f"), self.dimensions
        rows = (floats[start : start + size] for start in range(0, len(floats), size))
        return (list(itertools.islice(rows, count)) for count in self.vector_counts)
