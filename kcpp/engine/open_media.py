"""The images and sounds that a model has been given lately, so that a conversation's are decoded and encoded once."""

import base64
import hashlib
import re
import threading
from dataclasses import dataclass
from typing import Any

from kcpp._errors import RequestError
from kcpp.engine.library import Library
from kcpp.engine.media import INLINE, Kind, kind_of
from kcpp.engine.media_settings import MediaSettings

_KEPT_BYTES = 256 << 20
_KEPT_FILES = 256
# A small file can decode into megabytes.
_MOST_BYTES_IN_A_TEXT = 2 << 30


@dataclass(frozen=True)
class _Opened:
    handle: Any  # closed when the last reference to it goes
    mark: str
    size: int


class OpenMedia:
    """Any thread may call any method."""

    def __init__(self, library: Library, model: Any, settings: MediaSettings) -> None:
        self._library, self._model, self._settings = library, model, settings
        self._lock = threading.Lock()
        self._kept: dict[bytes, _Opened] = {}  # the longest unused first

    def marked(self, text: str, field: str, keep: list[Any]) -> str:
        """With the engine's mark for each inline file. A mark holds for as long as `keep` lives."""
        found: dict[bytes, _Opened] = {}
        place = 0

        def mark_for(file: re.Match[str]) -> str:
            nonlocal place
            place += 1
            key = hashlib.sha256(file[0].encode()).digest()
            try:
                found[key] = found.get(key) or self._kept.get(key) or self._open(file)
            except ValueError as error:
                raise RequestError(f"attachment {place}: {error}", field) from None
            if sum(each.size for each in found.values()) > _MOST_BYTES_IN_A_TEXT:
                raise RequestError(f"holds too many images and sounds; the first {place - 1} would fit", field)
            return found[key].mark

        text = INLINE.sub(mark_for, text)
        if found:
            keep += found.values()
            self._note_use(found)
        return text

    def clear(self) -> None:
        with self._lock:
            self._kept.clear()

    def _note_use(self, used: dict[bytes, _Opened]) -> None:
        with self._lock:
            kept = {key: each for key, each in self._kept.items() if key not in used} | used
            excess = sum(each.size for each in kept.values()) - _KEPT_BYTES
            while len(kept) > _KEPT_FILES or (excess > 0 and len(kept) > 1):
                excess -= kept.pop(next(iter(kept))).size
            self._kept = kept

    def _open(self, file: re.Match[str]) -> _Opened:
        data = base64.b64decode(file[2])
        # Anyone can type the label, and only a checked picture is safe to give to the projector.
        if file[1] == Kind.IMAGE or kind_of(data) != Kind.AUDIO:
            from kcpp.engine.pictures import as_ppm  # most workers never need Pillow

            data = as_ppm(data, self._settings)
        library = self._library
        handle, info = library.ffi.new("kcpp_media**"), library.struct("kcpp_media_info")
        try:
            library.call(library.c.kcpp_media_open, self._model, data, len(data), handle, info)
        except RequestError as error:
            raise ValueError(error.problem) from None
        mark = library.ffi.string(info.mark).decode()
        return _Opened(library.ffi.gc(handle[0], library.c.kcpp_media_close), mark, info.bytes)
