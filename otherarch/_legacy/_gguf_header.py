"""The header of a GGUF file of any version. Version 1 has 32 bits for each count, where later ones have 64."""

from dataclasses import dataclass
from typing import Any

from gguf import GGUFValueType as ValueType

from otherarch._legacy._cursor import Cursor

_NUMBERS = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))
_LONGEST_TEXT, _LONGEST_LIST = 1 << 24, 1 << 22


@dataclass(frozen=True)
class Value:
    """Texts stay bytes, since old vocabularies are not UTF-8."""

    content: Any
    type: ValueType
    item_type: ValueType | None = None


class GgufHeader:
    def __init__(self, cursor: Cursor) -> None:
        self._cursor = cursor
        cursor.seek(4)
        self._count_format = "I" if cursor.word() == 1 else "Q"
        tensor_count, value_count = self._count(_LONGEST_LIST), self._count(_LONGEST_LIST)
        self.values = {self._name(): self._value() for _ in range(value_count)}
        self.tensors = [self._tensor() for _ in range(tensor_count)]

    def _count(self, most: int) -> int:
        count: int = self._cursor.values(self._count_format)[0]
        if count > most:
            raise self._cursor.damaged(f"{count:,} is too large for a length")
        return count

    def _text(self) -> bytes:
        return self._cursor.read(self._count(_LONGEST_TEXT))

    def _name(self) -> str:
        name = self._text().decode("latin-1")
        if not (0 < len(name) < 256 and name.isascii() and name.isprintable()):
            raise self._cursor.damaged("no name starts where one should")
        return name

    def _tensor(self) -> tuple[str, tuple[int, ...], int, int]:
        """Its name, shape, type and offset."""
        name, dimensions = self._name(), self._cursor.word()
        if not 1 <= dimensions <= 4:
            raise self._cursor.damaged(f"a tensor has {dimensions:,} dimensions")
        *lengths, type_id, offset = self._cursor.values(f"{dimensions}{self._count_format}IQ")
        return name, tuple(lengths[::-1]), type_id, offset

    def _value(self) -> Value:
        value_type = self._cursor.word()
        if value_type != ValueType.ARRAY:
            return Value(self._items(value_type, 1)[0], ValueType(value_type))
        item_type = self._cursor.word()
        return Value(self._items(item_type, self._count(_LONGEST_LIST)), ValueType.ARRAY, ValueType(item_type))

    def _items(self, item_type: int, count: int) -> list[Any]:
        if item_type == ValueType.STRING:
            return [self._text() for _ in range(count)]
        if item_type not in _NUMBERS:
            raise self._cursor.damaged(f"a value has the unknown type {item_type}")
        return list(self._cursor.values(f"{count}{_NUMBERS[item_type]}"))
