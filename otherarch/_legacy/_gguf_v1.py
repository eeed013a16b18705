"""GGUF version 1, which was written for a week of August 2023. Its tensors are today's."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
from gguf import GGUFValueType as ValueType
from gguf import Keys, TokenType

from otherarch._errors import GET_IT_AGAIN, ConversionError
from otherarch._legacy._blocks import Generation
from otherarch._legacy._byte_pairs import printable
from otherarch._legacy._container import TENSOR_TYPES
from otherarch._legacy._cursor import Cursor
from otherarch._legacy._gguf_header import GgufHeader, Value
from otherarch._legacy._records import Record
from otherarch._legacy._vocabulary import without_repeats
from otherarch._model import Model

_WRITTEN_ANEW = (
    *(Keys.General.ARCHITECTURE, Keys.General.NAME, Keys.General.ALIGNMENT),
    *(Keys.General.FILE_TYPE, Keys.General.QUANTIZATION_VERSION),
)


@dataclass(frozen=True)
class _Values:
    by_key: dict[str, Value]

    def add_to(self, writer: gguf.GGUFWriter) -> None:
        for key, value in self.by_key.items():
            if key not in _WRITTEN_ANEW and value.content != []:
                writer.add_key_value(key, value.content, value.type, value.item_type)


def read_gguf_v1(path: Path) -> Model:
    with path.open("rb") as file:
        cursor = Cursor(file, path.name)
        header = GgufHeader(cursor)
        values = header.values
        alignment = _content(values, Keys.General.ALIGNMENT, ValueType.UINT32) or gguf.GGUF_DEFAULT_ALIGNMENT
        cursor.align(alignment)
        records = _locate(cursor, header, path)
    architecture = _content(values, Keys.General.ARCHITECTURE, ValueType.STRING)
    if not architecture or not records:
        raise ConversionError(f"it names no architecture, or holds no tensors. {GET_IT_AGAIN}")
    _repair_vocabulary(values, architecture)
    tensors = [record.rows().named(name) for name, record in records.items()]
    file_type = _content(values, Keys.General.FILE_TYPE, ValueType.UINT32)
    return Model(architecture.decode(errors="replace"), [_Values(values)], tensors, file_type=file_type)


def _content(values: dict[str, Value], key: str, value_type: ValueType) -> Any:
    return values[key].content if key in values and values[key].type == value_type else None


def _locate(cursor: Cursor, header: GgufHeader, path: Path) -> dict[str, Record]:
    start, records = cursor.position, {}
    for name, shape, type_id, offset in header.tensors:
        if type_id >= len(TENSOR_TYPES) or name in records or not all(shape):
            raise cursor.damaged(f"the entry of {name} makes no sense")
        record = records[name] = Record(name, path, start + offset, TENSOR_TYPES[type_id], Generation.MODERN, shape)
        if not record.has_whole_blocks:
            raise cursor.damaged(f"the rows of {name} are not whole blocks of {record.type_name}")
        cursor.section = f"tensor {name}"
        cursor.seek(record.offset + record.size)
    return records


def _repair_vocabulary(values: dict[str, Value], architecture: bytes) -> None:
    """Byte-pair tokens were stored as raw bytes, with nothing to say how text is split."""
    keys = Keys.Tokenizer
    if keys.LIST not in values or values[keys.LIST].item_type != ValueType.STRING:
        raise ConversionError(f"it has no vocabulary. {GET_IT_AGAIN}")
    stored: list[bytes] = values[keys.LIST].content
    is_byte_pair = _content(values, keys.MODEL, ValueType.STRING) == b"gpt2"
    is_raw = is_byte_pair and b" " in stored
    texts = [printable(token) if is_raw else token.decode(errors="replace") for token in stored]
    types = _content(values, keys.TOKEN_TYPE, ValueType.ARRAY) or []
    if len(types) != len(texts):
        types = [TokenType.CONTROL if text == "<|endoftext|>" else TokenType.NORMAL for text in texts]
    texts, types = without_repeats(list(zip(texts, types, strict=True)))
    values[keys.LIST] = Value(texts, ValueType.ARRAY, ValueType.STRING)
    values[keys.TOKEN_TYPE] = Value(types, ValueType.ARRAY, ValueType.INT32)
    if is_byte_pair:
        values.setdefault(keys.PRE, Value(b"falcon" if architecture == b"falcon" else b"gpt-2", ValueType.STRING))
        values["tokenizer.ggml.clean_spaces"] = Value(False, ValueType.BOOL)
