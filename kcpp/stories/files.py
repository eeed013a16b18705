"""Attachments and avatars. A file's id comes from its name and bytes, so adding it again changes nothing."""

import hashlib
import re
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from kcpp._errors import RequestError
from kcpp.stories.database import Db
from kcpp.stories.errors import MissingError, UnreadableRowError
from kcpp.stories.reading import Json, compact, text_in

_MEDIA_TYPES = {
    rb"\x89PNG\r\n\x1a\n": "image/png",
    rb"\xff\xd8\xff": "image/jpeg",
    rb"GIF8[79]a": "image/gif",
    rb"RIFF....WEBP": "image/webp",
    rb"BM....\0\0\0\0": "image/bmp",
    rb"RIFF....WAVE": "audio/wav",
    rb"fLaC[\0\x80]": "audio/flac",
    rb"ID3[\2-\4]|\xff[\xe2\xe3\xf2\xf3\xfa\xfb]": "audio/mpeg",
}
_LONGEST_NAME = 255
_LONGEST_TEXT = 4_000_000


def media_type(data: bytes) -> str | None:
    return next((found for start, found in _MEDIA_TYPES.items() if re.match(start, data, re.DOTALL)), None)


@dataclass(frozen=True)
class File:
    name: str
    type: str
    data: bytes

    @classmethod
    def of(cls, name: str, data: bytes) -> Self:
        """The kind is told from the bytes, whatever the name says. Text is kept as UTF-8."""
        name = name[-_LONGEST_NAME:] or "file"
        if found := media_type(data):
            return cls(name, found, data)
        try:
            if data.startswith(b"%PDF-"):
                raise RequestError("it is a PDF. Save its text as a file, and attach that")
            if not (text := text_in(data)).strip():
                raise RequestError("it is empty")
            if len(text) > _LONGEST_TEXT:
                raise RequestError(f"it has more than {_LONGEST_TEXT:,} characters, which no context holds")
        except RequestError as error:
            kinds = "Text, PNG, JPEG, GIF, WebP, BMP, WAV, MP3 and FLAC can be attached"
            raise RequestError(f"Cannot attach {name}: {error}. {kinds}") from None
        return cls(name, "text/plain", text.encode())

    @property
    def id(self) -> str:
        return hashlib.sha256(self.name.encode() + b"\0" + self.data).hexdigest()[:32]

    @property
    def kind(self) -> str:
        return self.type.partition("/")[0]


def add(db: Db, file: File) -> Json:
    file_id = file.id
    db.execute(
        "INSERT INTO files VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET created = excluded.created",
        (file_id, file.name, file.kind, file.type, time.time(), file.data),
    )
    return described(db, [file_id])[file_id]


def get(db: Db, file_id: str) -> File:
    if not (row := db.execute("SELECT name, type, data FROM files WHERE id = ?", (file_id,)).fetchone()):
        raise MissingError(f"There is no file {file_id}")
    if (file := File(*row)).id != file_id:
        raise UnreadableRowError
    return file


def described(db: Db, file_ids: Iterable[str]) -> dict[str, Json]:
    query = "SELECT id, name, kind, type, length(data) AS size FROM files WHERE id IN (SELECT value FROM json_each(?))"
    return {row["id"]: dict(row) for row in db.execute(query, (compact(list(file_ids)),))}


def require(db: Db, file_ids: Iterable[str], field: str) -> None:
    wanted = set(file_ids)
    if missing := wanted and wanted - described(db, wanted).keys():
        raise RequestError(f"there is no file {min(missing)}", field)
