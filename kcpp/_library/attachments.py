"""Paths, bytes and Pillow's images, as the text that carries them to the engine."""

import io
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kcpp._errors import RequestError
from kcpp.dialect.media import inline_data
from kcpp.engine.media import inline

_PNG_MODES = ("1", "L", "LA", "I;16", "P", "RGB", "RGBA")


def attached(files: Any, field: str) -> list[str]:
    """For `images` and `audio`, where one file may stand for a list."""
    return [_inlined(file, field) for file in (files if isinstance(files, list | tuple) else [files])]


def with_files_inside(message: Any) -> Any:
    """In a message's content, a string is text."""
    if not isinstance(message, Mapping):
        return message
    content = [message["content"]] if _is_file(message.get("content")) else message.get("content")
    if not isinstance(content, list | tuple):
        return dict(message)
    return {**message, "content": [_inlined(part, "messages") if _is_file(part) else part for part in content]}


def _is_picture(value: object) -> bool:
    pillow = sys.modules.get("PIL.Image")
    return pillow is not None and isinstance(value, pillow.Image)


def _is_file(value: object) -> bool:
    return isinstance(value, os.PathLike | bytes | bytearray | memoryview) or _is_picture(value)


def _inlined(file: Any, field: str) -> str:
    try:
        if isinstance(file, str) and file.lower().startswith("data:"):
            return inline_data(file)
        return inline(_bytes_of(file))
    except OSError as error:
        raise RequestError(f"cannot read {str(file)[:200]}: {error.strerror or error}", field) from None
    except ValueError as error:
        name = f"{str(file)[:200]}: " if isinstance(file, str | os.PathLike) else ""
        raise RequestError(f"{name}{error}", field) from None


def _bytes_of(file: Any) -> bytes:
    if isinstance(file, str) and file.lower().startswith(("http://", "https://")):
        raise ValueError("kcpp fetches no URL; give the file itself")
    if isinstance(file, str | os.PathLike):
        return Path(file).expanduser().read_bytes()
    if _is_picture(file):
        saved = io.BytesIO()
        picture = file if file.mode in _PNG_MODES else file.convert("RGBA")
        picture.save(saved, "PNG", compress_level=1, exif=file.getexif())
        return saved.getvalue()
    if not _is_file(file):
        raise ValueError(f"should hold paths, bytes or Pillow's images, not {type(file).__name__}")
    return bytes(file)
