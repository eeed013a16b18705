"""A zip from outside. Nothing of it is written to the disk by name."""

import lzma
import zipfile
import zlib
from typing import IO, Any

from kcpp._errors import RequestError
from kcpp.stories.reading import json_in, text_in

LARGEST_FILE = 256 << 20
LARGEST_ARCHIVE = 4 << 30

_MOST_UNPACKED = 16 << 30
_DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError, ValueError)


class Archive:
    def __init__(self, source: IO[bytes]) -> None:
        try:
            self._zip = zipfile.ZipFile(source)
        except _DAMAGE:
            raise RequestError("the zip is damaged or cut short") from None
        if sum(member.file_size for member in self._zip.infolist()) > _MOST_UNPACKED:
            raise RequestError(f"it holds more than {_MOST_UNPACKED >> 30} GB")
        self.names = list(dict.fromkeys(self._zip.namelist()))

    def read(self, name: str) -> bytes:
        try:
            if (size := self._zip.getinfo(name).file_size) > LARGEST_FILE:
                raise RequestError(f"{name} in it is larger than {LARGEST_FILE >> 20} MB")
            with self._zip.open(name) as member:
                return member.read(size + 1)
        except KeyError:
            raise RequestError(f"{name} is missing from it") from None
        except _DAMAGE:
            raise RequestError(f"{name} in it is damaged or encrypted") from None

    def json(self, name: str) -> Any:
        data = self.read(name)
        try:
            return json_in(text_in(data))
        except RequestError as error:
            raise RequestError(f"{name}: {error}") from None
