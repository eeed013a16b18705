"""Reads safetensors files with plain reads: a memory map would count the whole model as resident."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import NonNegativeInt, TypeAdapter, ValidationError

from otherarch._errors import GET_A_GGUF, GET_IT_AGAIN, ConversionError
from otherarch._files import SHARD_INDEX, SINGLE_WEIGHTS, weight_files
from otherarch._model import VALUES_AT_ONCE, Floats
from otherarch._settings import Settings, read_json, refuse_stand_in

_STORED_AS: dict[str, np.dtype[Any]] = {"F32": np.dtype("<f4"), "F16": np.dtype("<f2"), "BF16": np.dtype("<u2")}
_LENGTH_BYTES = 8
_MAX_HEADER_BYTES = 100_000_000  # the format's own limit


class _Entry(Settings):
    dtype: str
    shape: tuple[NonNegativeInt, ...]
    data_offsets: tuple[NonNegativeInt, NonNegativeInt]


class _ShardIndex(Settings):
    weight_map: dict[str, str]


@dataclass(frozen=True)
class StoredTensor:
    name: str
    path: Path
    offset: int
    dtype: str
    shape: tuple[int, ...]

    def read(self, row_multiple: int = 1) -> Iterator[Floats]:
        """Yield the tensor as float32, a few megabytes at a time, each a multiple of `row_multiple` rows."""
        if self.dtype not in _STORED_AS:
            raise ConversionError(f"{self.name} is stored as {self.dtype}, not BF16, F16 or F32. {GET_A_GGUF}")
        stored_as = _STORED_AS[self.dtype]
        rows, row_shape = self.shape[0], self.shape[1:]
        row_length = math.prod(row_shape)
        step = max(1, VALUES_AT_ONCE // (row_length * row_multiple)) * row_multiple
        with self.path.open("rb") as file:
            file.seek(self.offset)
            for first in range(0, rows, step):
                size = min(step, rows - first) * row_length * stored_as.itemsize
                data = file.read(size)
                if len(data) != size:
                    raise ConversionError(f"{self.path.name} was cut short while it was read. {GET_IT_AGAIN}")
                values = np.frombuffer(data, stored_as).reshape(-1, *row_shape)
                if self.dtype == "BF16":  # the upper half of a float32
                    yield (values.astype(np.uint32) << 16).view(np.float32)
                else:
                    yield values.astype(np.float32, copy=False)


def find_tensors(folder: Path, *files: Path) -> dict[str, StoredTensor]:
    """Every tensor of the model in `folder`, or of just these `files`, by name. Reads only the headers."""
    tensors: dict[str, StoredTensor] = {}
    for path in files or _shards(folder):
        for tensor in _read_header(path):
            if tensor.name in tensors:
                raise ConversionError(
                    f"{tensors[tensor.name].path.name} and {path.name} both hold {tensor.name}. "
                    "Keep one set of weights in the folder."
                )
            tensors[tensor.name] = tensor
    return tensors


def _shards(folder: Path) -> list[Path]:
    present = weight_files([path.name for path in folder.iterdir() if path.is_file()])
    if not present:
        raise ConversionError(f"there are no .safetensors weights. {GET_IT_AGAIN}")
    if present == [SINGLE_WEIGHTS] or not (folder / SHARD_INDEX).exists():
        return [folder / name for name in present]
    listed = sorted(set(read_json(folder / SHARD_INDEX, _ShardIndex).weight_map.values()))
    for name in listed:
        if name not in present:
            raise ConversionError(f"{name} is missing, and {SHARD_INDEX} lists it. Download that file too.")
    return [folder / name for name in listed]


def _read_header(path: Path) -> Iterator[StoredTensor]:
    damaged = ConversionError(f"{path.name} is damaged, or is not a safetensors file. {GET_IT_AGAIN}")
    with path.open("rb") as file:
        start = file.read(256)
        refuse_stand_in(path.name, start)
        length = int.from_bytes(start[:_LENGTH_BYTES], "little")
        if length > _MAX_HEADER_BYTES:
            raise damaged
        file.seek(_LENGTH_BYTES)
        try:
            header = TypeAdapter(dict[str, Any]).validate_json(file.read(length))
            entries = {name: _Entry.model_validate(entry) for name, entry in header.items() if name != "__metadata__"}
        except ValidationError:
            raise damaged from None

    data_start = _LENGTH_BYTES + length
    needed = data_start + max((entry.data_offsets[1] for entry in entries.values()), default=0)
    if (size := path.stat().st_size) < needed:
        raise ConversionError(f"{path.name} is incomplete: it has {size:,} of {needed:,} bytes. {GET_IT_AGAIN}")
    for name, entry in entries.items():
        begin, end = entry.data_offsets
        if entry.dtype in _STORED_AS and end - begin != math.prod(entry.shape) * _STORED_AS[entry.dtype].itemsize:
            raise damaged
        yield StoredTensor(name, path, data_start + begin, entry.dtype, entry.shape)
