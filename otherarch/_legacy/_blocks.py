"""The four generations of ggml's quantized blocks, rewritten as today's."""

from dataclasses import dataclass
from enum import IntEnum

import gguf
import numpy as np
from gguf import GGMLQuantizationType as TensorType

from otherarch._model import Bytes, Floats


class Generation(IntEnum):
    PLANAR = 0  # as ADJACENT, but a row holds all its scales before its nibbles
    ADJACENT = 1  # byte j holds elements 2j and 2j + 1
    SPLIT = 2  # byte j holds elements j and j + 16
    MODERN = 3  # and every scale has 16 bits


@dataclass(frozen=True)
class _Block:
    """Its fields, in order: the scale and perhaps a minimum, the elements' fifth bits, and the elements."""

    elements: int
    scales: int
    value_bytes: int
    had_wide_scales: bool = False
    high_bit_bytes: int = 0


_BLOCKS = {
    "Q4_0": _Block(32, 1, 16, had_wide_scales=True),
    "Q4_1": _Block(32, 2, 16, had_wide_scales=True),
    "Q4_2": _Block(16, 1, 8),
    "Q4_3": _Block(16, 2, 8),
    "Q5_0": _Block(32, 1, 16, high_bit_bytes=4),
    "Q5_1": _Block(32, 2, 16, high_bit_bytes=4),
    "Q8_0": _Block(32, 1, 32, had_wide_scales=True),
}
_WITHDRAWN = ("Q4_2", "Q4_3")
PLANAR_TYPES = ("Q4_0", "Q4_1")


def block_size(type_name: str, generation: Generation) -> tuple[int, int]:
    """The elements and the bytes of one block."""
    block = _BLOCKS.get(type_name)
    if block is None:
        return gguf.GGML_QUANT_SIZES[TensorType[type_name]]
    scale_bytes = block.scales * _scale_type(block, generation).itemsize
    return block.elements, scale_bytes + block.high_bit_bytes + block.value_bytes


def modern_type(type_name: str, row_length: int) -> TensorType:
    if type_name in _WITHDRAWN:
        return TensorType.F16 if row_length % 32 else TensorType.Q8_0
    return TensorType[type_name]


def modernize(rows: Bytes, type_name: str, generation: Generation) -> Bytes | None:
    """The same rows in `modern_type`, or None if they hold a number that is not finite there."""
    block = _BLOCKS.get(type_name)
    if block is None:
        return rows if _is_finite(rows, type_name) else None
    wide_scales, rest = _fields(rows, type_name, generation)
    with np.errstate(over="ignore", invalid="ignore"):
        scales = wide_scales.astype("<f2")
    if not np.isfinite(scales).all():
        return None
    if type_name in _WITHDRAWN:
        values = _decode_withdrawn(scales.astype(np.float32), rest).reshape(len(rows), -1)
        return as_bytes(gguf.quantize(values, modern_type(type_name, values.shape[1])))
    high_bits, body = np.split(rest, [block.high_bit_bytes], axis=2)
    if generation <= Generation.ADJACENT and type_name != "Q8_0":
        nibbles = _adjacent_nibbles(body)
        body = nibbles[..., :16] | nibbles[..., 16:] << np.uint8(4)
    return np.concatenate([as_bytes(scales), high_bits, body], axis=2).reshape(len(rows), -1)


def plausible_scales(rows: Bytes, type_name: str, generation: Generation) -> int:
    """Nibbles that are misread as a float32 seldom give a number of the size that scales have."""
    sizes = np.abs(_fields(rows, type_name, generation)[0])
    with np.errstate(invalid="ignore"):
        return int(((sizes == 0) | ((sizes > 1e-8) & (sizes < 10))).sum())


def as_bytes(values: np.ndarray) -> Bytes:
    return np.ascontiguousarray(values).view(np.uint8)


def _scale_type(block: _Block, generation: Generation) -> np.dtype:
    return np.dtype("<f4" if block.had_wide_scales and generation < Generation.MODERN else "<f2")


def _fields(rows: Bytes, type_name: str, generation: Generation) -> tuple[Floats, Bytes]:
    """Each block's scales and its other bytes, by row and block."""
    block = _BLOCKS[type_name]
    scale_type = _scale_type(block, generation)
    scale_bytes = block.scales * scale_type.itemsize
    blocks = rows.shape[1] // block_size(type_name, generation)[1]
    if generation == Generation.PLANAR and type_name in PLANAR_TYPES:
        front, rest = np.split(rows, [blocks * scale_bytes], axis=1)
        planes = np.ascontiguousarray(front).view(scale_type).reshape(len(rows), block.scales, blocks)
        return planes[:, ::-1].swapaxes(1, 2), rest.reshape(len(rows), blocks, -1)  # the minimums came first
    front, rest = np.split(rows.reshape(len(rows), blocks, -1), [scale_bytes], axis=2)
    return np.ascontiguousarray(front).view(scale_type), rest


def _adjacent_nibbles(body: Bytes) -> Bytes:
    return np.stack([body & 15, body >> 4], axis=-1).reshape(*body.shape[:-1], -1)


def _decode_withdrawn(scales: Floats, body: Bytes) -> Floats:
    scale = scales[..., :1]
    minimum = scales[..., 1:] if scales.shape[-1] == 2 else -8 * scale
    return np.asarray(_adjacent_nibbles(body) * scale + minimum, np.float32)


def _is_finite(rows: Bytes, type_name: str) -> bool:
    if type_name == "F16":  # by its bits, which is many times faster
        return not (rows.view("<u2") & 0x7C00 == 0x7C00).any()
    return type_name != "F32" or bool(np.isfinite(rows.view("<f4")).all())
