"""Reads a binary file in order. No length from the file is believed before the file is known to be that long."""

import os
import struct
from typing import Any, BinaryIO

from otherarch._errors import GET_IT_AGAIN, ConversionError


class CutShortError(ConversionError):
    pass


class Cursor:
    def __init__(self, file: BinaryIO, name: str) -> None:
        self._file, self.name = file, name
        self.size = os.fstat(file.fileno()).st_size
        self.position = file.tell()
        self.section = "header"

    def seek(self, position: int) -> None:
        self._require(position)
        self.position = self._file.seek(position)

    def align(self, multiple: int) -> None:
        self.seek(self.position + -self.position % multiple)

    def read(self, length: int) -> bytes:
        self._require(self.position + length)
        self.position += length
        return self._file.read(length)

    def values(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(f"<{layout}", self.read(struct.calcsize(f"<{layout}")))

    def word(self) -> int:
        return int.from_bytes(self.read(4), "little")

    def damaged(self, fault: str) -> ConversionError:
        return ConversionError(f"{self.name} is damaged near byte {self.position:,}: {fault}. {GET_IT_AGAIN}")

    def _require(self, end: int) -> None:
        if end > self.size:
            raise CutShortError(
                f"{self.name} is incomplete: it ends after {self.size:,} bytes, within its {self.section}. "
                + GET_IT_AGAIN
            )
