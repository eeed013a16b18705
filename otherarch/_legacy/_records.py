"""The tensors of an old file: where they lie, and the few rearrangements that GGUF needs of them."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType as TensorType

from otherarch._errors import GET_A_GGUF, GET_IT_AGAIN, ConversionError
from otherarch._legacy._blocks import Generation, as_bytes, block_size, modern_type, modernize
from otherarch._model import VALUES_AT_ONCE, Bytes, Encoded, Floats, Tensor


@dataclass(frozen=True)
class Rows:
    """A tensor in one of today's types, read in runs of rows. Each element of a vector counts as a row."""

    shape: tuple[int, ...]
    type: TensorType
    read: Callable[[], Iterable[Bytes]]

    def named(self, name: str) -> Tensor:
        return Tensor(name, self.shape, self._floats, encoded=Encoded(self.type, self.read))

    def whole(self) -> Bytes:
        return np.concatenate(list(self.read()))

    def picked(self, order: Sequence[int]) -> "Rows":
        """Blocks never span rows, so this loses nothing in any type."""
        return Rows((len(order), *self.shape[1:]), self.type, lambda: self._runs(self.whole()[list(order)]))

    def transposed(self) -> "Rows":
        wide = self.type == TensorType.F32

        def read() -> Iterator[Bytes]:
            values = np.concatenate([run.astype("<f4" if wide else "<f2") for run in self._floats()])
            return map(as_bytes, self._runs(values.T))

        return Rows(self.shape[::-1], TensorType.F32 if wide else TensorType.F16, read)

    def _runs(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        step = _rows_at_once(self.shape)
        return (rows[first : first + step] for first in range(0, len(rows), step))

    def _floats(self) -> Iterator[Floats]:
        return (gguf.dequantize(np.ascontiguousarray(run), self.type) for run in self.read())


def _rows_at_once(shape: tuple[int, ...]) -> int:
    return max(1, VALUES_AT_ONCE // (shape[-1] if len(shape) > 1 else 1))


@dataclass(frozen=True)
class Record:
    name: str
    path: Path
    offset: int
    type_name: str
    generation: Generation
    shape: tuple[int, ...]  # the length of a row comes last

    @property
    def row_length(self) -> int:
        return self.shape[-1] if len(self.shape) > 1 else 1

    @property
    def has_whole_blocks(self) -> bool:
        return self.row_length % block_size(self.type_name, self.generation)[0] == 0

    @property
    def size(self) -> int:
        elements, size = block_size(self.type_name, self.generation)
        return math.prod(self.shape) // elements * size

    def stored_runs(self) -> Iterator[Bytes]:
        count, step = math.prod(self.shape) // self.row_length, _rows_at_once(self.shape)
        with self.path.open("rb") as file:
            file.seek(self.offset)
            for first in range(0, count, step):
                run = np.empty((min(step, count - first), self.size // count), np.uint8)
                if file.readinto(run.data) != run.size:
                    raise ConversionError(f"{self.path.name} was cut short while it was read. {GET_IT_AGAIN}")
                yield run

    def rows(self) -> Rows:
        return Rows(self.shape, modern_type(self.type_name, self.row_length), self._modern_runs)

    def _modern_runs(self) -> Iterator[Bytes]:
        for run in self.stored_runs():
            modern = modernize(run, self.type_name, self.generation)
            if modern is None:
                raise ConversionError(f"the weights of {self.name} hold NaN or infinity. {GET_IT_AGAIN}")
            yield modern


def joined(parts: Sequence[Rows], side_by_side: bool) -> Rows:
    """One matrix from pieces of equal shape and type."""
    height, width = parts[0].shape
    if side_by_side:
        runs = lambda: map(np.hstack, zip(*(part.read() for part in parts), strict=True))  # noqa: E731
        return replace(parts[0], shape=(height, width * len(parts)), read=runs)
    return Rows((height * len(parts), width), parts[0].type, lambda: (run for part in parts for run in part.read()))


class Stock:
    """A file's tensors, each accounted for."""

    def __init__(self, tensors: Mapping[str, Rows]) -> None:
        self._left = dict(tensors)

    def __contains__(self, name: str) -> bool:
        return name in self._left

    def shape_of(self, name: str) -> tuple[int, ...]:
        if name not in self._left:
            raise ConversionError(f"it lacks the tensor {name}, so it may be incomplete. {GET_IT_AGAIN}")
        return self._left[name].shape

    def take(self, name: str, *shape: int) -> Rows:
        if (found := self.shape_of(name)) != shape:
            raise ConversionError(
                f"{name} has the shape {list(found)}, but the header implies {list(shape)}. {GET_IT_AGAIN}"
            )
        return self._left.pop(name)

    def check_all_taken(self, *unneeded_endings: str) -> None:
        if left := [name for name in self._left if not name.endswith(unneeded_endings)]:
            raise ConversionError(f"it holds the tensor {left[0]}, which this kind of model lacks. {GET_A_GGUF}")
