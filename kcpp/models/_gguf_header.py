"""Reads what a GGUF file says before its weights. The gguf package would take seconds over a large vocabulary."""

import math
import mmap
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import otherarch
from kcpp._errors import ModelError

_STRING, _ARRAY = 8, 9
_SCALARS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
_KEPT_ITEMS = 8
_MOST_DIMENSIONS = 4
_MOST_ENTRIES = 1 << 20
_LONGEST_TEXT = 1 << 28
_USUAL_ALIGNMENT = 32
_VERSIONS = (2, 3)

# By ggml's number: the name, and the weights and bytes in a block.
TENSOR_TYPES = {
    0: ("F32", 1, 4), 1: ("F16", 1, 2), 2: ("Q4_0", 32, 18), 3: ("Q4_1", 32, 20), 6: ("Q5_0", 32, 22),
    7: ("Q5_1", 32, 24), 8: ("Q8_0", 32, 34), 10: ("Q2_K", 256, 84), 11: ("Q3_K", 256, 110), 12: ("Q4_K", 256, 144),
    13: ("Q5_K", 256, 176), 14: ("Q6_K", 256, 210), 15: ("Q8_K", 256, 292), 16: ("IQ2_XXS", 256, 66),
    17: ("IQ2_XS", 256, 74), 18: ("IQ3_XXS", 256, 98), 19: ("IQ1_S", 256, 50), 20: ("IQ4_NL", 32, 18),
    21: ("IQ3_S", 256, 110), 22: ("IQ2_S", 256, 82), 23: ("IQ4_XS", 256, 136), 24: ("I8", 1, 1), 25: ("I16", 1, 2),
    26: ("I32", 1, 4), 27: ("I64", 1, 8), 28: ("F64", 1, 8), 29: ("IQ1_M", 256, 56), 30: ("BF16", 1, 2),
    34: ("TQ1_0", 256, 54), 35: ("TQ2_0", 256, 66), 39: ("MXFP4", 32, 17), 40: ("NVFP4", 64, 36),
    41: ("Q1_0", 128, 18), 43: ("F8_E4M3", 1, 1),
}  # fmt: skip


@dataclass(frozen=True)
class LongList:
    """A list in the metadata, of which only the start is kept."""

    length: int
    start: Sequence[Any]


@dataclass(frozen=True)
class TensorEntry:
    name: str
    shape: tuple[int, ...]  # a row's length first
    type: int
    offset: int

    @property
    def type_name(self) -> str:
        return TENSOR_TYPES[self.type][0] if self.type in TENSOR_TYPES else f"type {self.type}"

    @property
    def size(self) -> int:
        """In bytes; 0 for a type that is not known here."""
        _, weights, size = TENSOR_TYPES.get(self.type, ("", 1, 0))
        return math.prod(self.shape) // weights * size


@dataclass(frozen=True)
class Header:
    version: int
    metadata: Mapping[str, Any]
    tensors: Sequence[TensorEntry]
    size: int  # of the file
    full_size: int  # that its tensors need


class _Reader:
    """Raises EOFError past the end of the data, and ValueError for what no GGUF file holds."""

    def __init__(self, data: mmap.mmap) -> None:
        self._data = data
        self.position = len(b"GGUF")

    def numbers(self, form: str) -> tuple[Any, ...]:
        return struct.unpack_from("<" + form, self._data, self._take(struct.calcsize("<" + form)))

    def text(self) -> str:
        (length,) = self.numbers("Q")
        if length > _LONGEST_TEXT:
            raise ValueError
        return self._data[self._take(length) : self.position].decode(errors="replace")

    def entry(self) -> tuple[str, Any]:
        key, (kind,) = self.text(), self.numbers("I")
        if not key:
            raise ValueError
        return key, self._list() if kind == _ARRAY else self._scalar(kind)

    def tensor(self) -> TensorEntry:
        name, (dimensions,) = self.text(), self.numbers("I")
        if dimensions > _MOST_DIMENSIONS or not name:
            raise ValueError
        return TensorEntry(name, self.numbers(f"{dimensions}Q"), *self.numbers("IQ"))

    def _scalar(self, kind: int) -> Any:
        if kind != _STRING and kind not in _SCALARS:
            raise ValueError
        return self.text() if kind == _STRING else self.numbers(_SCALARS[kind])[0]

    def _list(self) -> LongList:
        kind, length = self.numbers("IQ")
        start = [self._scalar(kind) for _ in range(min(length, _KEPT_ITEMS))]
        if kind == _STRING:
            self._skip_texts(length - len(start))
        elif length > len(start):
            self._take((length - len(start)) * struct.calcsize("<" + _SCALARS[kind]))
        return LongList(length, start)

    def _skip_texts(self, count: int) -> None:
        length_at, data, position = struct.Struct("<Q").unpack_from, self._data, self.position
        try:
            for _ in range(count):
                position += 8 + length_at(data, position)[0]
        except (struct.error, OverflowError):
            raise EOFError from None
        self._take(position - self.position)

    def _take(self, length: int) -> int:
        start, self.position = self.position, self.position + length
        if self.position > len(self._data):
            raise EOFError
        return start


def read_header(path: Path) -> Header:
    """Of a file that starts as a GGUF file does. Raises ModelError, or OSError if it cannot be read."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if otherarch.is_legacy(data[:8]):
            raise ModelError(f"{path} is in an old format, which only --model reads. --convert makes a GGUF of it.")
        try:
            return _parse(path, _Reader(data), len(data))
        except EOFError:
            raise ModelError(f"{path} is incomplete: it ends before its weights begin. Download it again.") from None
        except ValueError:
            raise ModelError(f"{path} is damaged: its header cannot be read. Download it again.") from None


def _parse(path: Path, reader: _Reader, size: int) -> Header:
    (version,) = reader.numbers("I")
    if version >> 24 in _VERSIONS:
        raise ModelError(f"{path} is for big-endian computers. Use the ordinary GGUF of this model.")
    if version not in _VERSIONS:
        raise ModelError(f"{path} has GGUF version {version}, which kcpp cannot read. Download it again, or update.")
    tensor_count, entry_count = reader.numbers("QQ")
    if max(tensor_count, entry_count) > _MOST_ENTRIES:
        raise ValueError
    metadata = dict(reader.entry() for _ in range(entry_count))
    tensors = [reader.tensor() for _ in range(tensor_count)]
    alignment = metadata.get("general.alignment", _USUAL_ALIGNMENT)
    if not isinstance(alignment, int) or alignment < 1:
        raise ValueError
    weights_start = reader.position + -reader.position % alignment
    full_size = max((weights_start + tensor.offset + tensor.size for tensor in tensors), default=reader.position)
    return Header(version, metadata, tensors, size, full_size)
