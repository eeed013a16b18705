"""Writes model files as the programs from before GGUF did. It shares no code with their reader.

The generations of quantized blocks: P has a row's scales before its nibbles, A has neighbours in a byte, B has
elements 16 apart in a byte, and C has 16-bit scales too.
"""

import struct
from dataclasses import dataclass, field

import numpy as np

TYPE_IDS = {"F32": 0, "F16": 1, "Q4_0": 2, "Q4_1": 3, "Q4_2": 4, "Q4_3": 5, "Q5_0": 6, "Q5_1": 7, "Q8_0": 8}
RWKV_TYPE_IDS = {"F32": 0, "F16": 1, "Q4_0": 2, "Q4_1": 3, "Q4_2": 5, "Q4_3": 6, "Q5_0": 7, "Q5_1": 8, "Q8_0": 9}
VOCABULARY_SIZE = 288
BYTE_PAIR_TOKENS = [*(bytes([byte]) for byte in range(256)), b"ab", b"abc", b"<|endoftext|>", *[b""] * 29]
LLAMA_TOKENS = [" ⁇ ".encode(), b"", b"", *(bytes([byte]) for byte in range(256))]
LLAMA_TOKENS += [b" a", b"  ", b" ", *(bytes([letter]) for letter in range(ord("a"), ord("z") + 1))]


def encode(values, type_name, generation):
    """The bytes of a tensor, and the values that they stand for."""
    if type_name in ("F32", "F16"):
        stored = values.astype("<f4" if type_name == "F32" else "<f2")
        return stored.tobytes(), stored.astype(np.float32)
    bits, has_minimum = int(type_name[1]), type_name[-1] in "13"
    blocks = values.reshape(len(values), -1, 16 if type_name[-1] in "23" else 32)
    scale_type = "<f4" if generation != "C" and type_name in ("Q4_0", "Q4_1", "Q8_0") else "<f2"
    middle = 0 if has_minimum or bits == 8 else 1 << bits - 1
    minimum = (blocks.min(2, keepdims=True) * has_minimum).astype(scale_type)
    reach = np.abs(blocks - minimum).max(2, keepdims=True) + 1e-3
    scale = (reach / ((1 << bits - (not has_minimum)) - 1)).astype(scale_type)
    steps = np.round((blocks - minimum) / scale).astype(np.int32)
    steps = steps.clip(0 if has_minimum else None, (1 << bits - (not has_minimum)) - 1)
    decoded = (steps * scale.astype(np.float32) + minimum).astype(np.float32).reshape(values.shape)

    codes = (steps + middle).astype(np.uint8)
    low, high = (codes[..., 0::2], codes[..., 1::2]) if generation in "PA" else np.split(codes, 2, axis=2)
    body = [codes if bits == 8 else low & 15 | high << 4]
    if bits == 5:
        body.insert(0, np.packbits(codes >> 4, axis=2, bitorder="little"))
    scales = [each.view(np.uint8) for each in ([scale, minimum] if has_minimum else [scale])]
    if generation == "P":
        return np.hstack([each.reshape(len(values), -1) for each in scales[::-1] + body]).tobytes(), decoded
    return np.concatenate(scales + body, axis=2).tobytes(), decoded


@dataclass
class OldModel:
    """`words` follow the magic. `tensors` are arrays, or else a type's id, a shape and bytes."""

    magic: bytes
    words: list
    tokens: list
    tensors: dict
    has_scores: bool = False
    type_ids: dict = field(default_factory=TYPE_IDS.copy)

    def write(self, path, type_name="F32", generation="C"):
        with path.open("wb") as file:
            file.write(self.magic)
            for word in self.words:
                file.write(struct.pack("<f" if isinstance(word, float) else "<I", word))
            for token, text in enumerate(self.tokens):
                file.write(struct.pack("<I", len(text)) + text + struct.pack("<f", -token) * self.has_scores)
            for name, values in self.tensors.items():
                if isinstance(values, tuple):
                    type_id, shape, data = values
                else:
                    stored_as = type_name if values.ndim > 1 else "F32"
                    type_id, shape = self.type_ids[stored_as], values.shape
                    data = encode(np.ascontiguousarray(values), stored_as, generation)[0]
                file.write(struct.pack(f"<{3 + len(shape)}I", len(shape), len(name), type_id, *shape[::-1]))
                file.write(name.encode())
                file.write(bytes(-file.tell() % 32 if self.magic == b"tjgg" else 0) + data)
        return path


def old_llama(tensors, container="ggjt3", heads=4, tokens=LLAMA_TOKENS, file_type=0):
    vocabulary, width = tensors["output.weight"].shape
    layers = sum(name.endswith("wq.weight") for name in tensors)
    magic, *version = {"ggml": [b"lmgg"], "ggmf": [b"fmgg", 1]}.get(container) or [b"tjgg", int(container[-1])]
    words = [*version, vocabulary, width, 256, heads, layers, 64, file_type]
    return OldModel(magic, words, tokens, tensors, has_scores=container != "ggml")


def random_llama_tensors(vocabulary=VOCABULARY_SIZE, width=64, inner=128):
    layer = {f"attention.w{part}": (width, width) for part in "qkvo"} | {"attention_norm": (width,)}
    layer |= {"ffn_norm": (width,), "feed_forward.w2": (width, inner)}
    layer |= {f"feed_forward.w{part}": (inner, width) for part in "13"}
    shapes = {"tok_embeddings": (vocabulary, width), "norm": (width,), "output": (vocabulary, width)}
    shapes |= {f"layers.0.{part}": shape for part, shape in layer.items()}
    random = np.random.default_rng(0)
    return {f"{name}.weight": random.standard_normal(shape, np.float32) / 8 for name, shape in shapes.items()}


def write_in_parts(model, path, count, **how):
    def piece(name, values, number):
        lengthwise = any(part in name for part in ("tok_embeddings", ".wo.", ".w2."))
        return values if values.ndim == 1 else np.split(values, count, axis=int(lengthwise))[number]

    for number in range(count):
        tensors = {name: piece(name, values, number) for name, values in model.tensors.items()}
        part = OldModel(model.magic, model.words, model.tokens, tensors, model.has_scores)
        part.write(path.with_name(f"{path.name}.{number}") if number else path, **how)
    return path


def write_gguf_v1(path, values, tensors):
    """`values` are texts, numbers or lists of them. `tensors` are a type's id, a shape and bytes."""

    def packed(value):
        if isinstance(value, list):
            items = [packed(item) for item in value]
            return 9, struct.pack("<II", items[0][0], len(items)) + b"".join(data for _, data in items)
        if isinstance(value, str | bytes):
            data = value.encode() if isinstance(value, str) else value
            return 8, struct.pack("<I", len(data)) + data
        value_type, layout = {bool: (7, "?"), int: (4, "<I"), float: (6, "<f")}[type(value)]
        return value_type, struct.pack(layout, value)

    header, data = b"GGUF" + struct.pack("<III", 1, len(tensors), len(values)), b""
    for key, value in values.items():
        value_type, content = packed(value)
        header += packed(key)[1] + struct.pack("<I", value_type) + content
    for name, (type_id, shape, content) in tensors.items():
        data += bytes(-len(data) % 32)
        header += packed(name)[1] + struct.pack(f"<{len(shape) + 2}IQ", len(shape), *shape[::-1], type_id, len(data))
        data += content
    path.write_bytes(header + bytes(-len(header) % 32) + data)
    return path
