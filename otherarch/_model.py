"""A model as the writer sees it, whatever format and architecture it came from."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

import gguf
import numpy as np
from gguf import GGMLQuantizationType as TensorType
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Bytes = NDArray[np.uint8]
VALUES_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Encoded:
    """A tensor's bytes in a type that GGUF has, in runs of whole rows."""

    type: TensorType
    read: Callable[[], Iterable[Bytes]]


@dataclass(frozen=True)
class Tensor:
    """A tensor under its GGUF name. `read` yields it in runs of whole rows, so it is never all in memory."""

    name: str
    shape: tuple[int, ...]
    read: Callable[[], Iterable[Floats]]
    required_type: TensorType | None = None  # where llama.cpp computes with no other
    is_delicate: bool = False  # F16 in place of any quantized type
    encoded: Encoded | None = None  # as its file has it, for a conversion that keeps the types


class Metadata(Protocol):
    def add_to(self, writer: gguf.GGUFWriter) -> None: ...


@dataclass(frozen=True)
class Model:
    architecture: str
    metadata: Sequence[Metadata]
    tensors: Sequence[Tensor]
    projector: "Model | None" = None
    file_type: int | None = None  # the mix of encoded types, where its file names it
