"""Images and audio travel inside the text, at their place, so whatever joins or reorders text carries them along."""

import base64
import re
from enum import StrEnum

# U+FDD1 and U+FDD2 are among the characters that Unicode sets aside for a program's own use.
INLINE = re.compile("\ufdd1(image|audio):([A-Za-z0-9+/=]*)\ufdd2")


class Kind(StrEnum):
    IMAGE = "image"
    AUDIO = "audio"


FORMATS = {Kind.IMAGE: "JPEG, PNG, WebP, GIF or BMP", Kind.AUDIO: "WAV, MP3 or FLAC"}
_OPENINGS = {
    Kind.IMAGE: re.compile(rb"\xff\xd8\xff|\x89PNG|GIF8|BM.{4}\0{4}|RIFF.{4}WEBP", re.DOTALL),
    Kind.AUDIO: re.compile(rb"RIFF.{4}WAVE|fLaC|ID3|\xff[\xe2-\xe7\xf2-\xf7\xfa-\xfd]", re.DOTALL),
}


def kind_of(file: bytes) -> Kind | None:
    """By its first bytes. None for anything that no model can be given."""
    return next((kind for kind, opening in _OPENINGS.items() if opening.match(file)), None)


def inline(file: bytes) -> str:
    """The text that stands for the file in a prompt, a memory or a message's content."""
    if not (kind := kind_of(file)):
        raise ValueError(f"the file is neither an image ({FORMATS[Kind.IMAGE]}) nor audio ({FORMATS[Kind.AUDIO]})")
    return f"\ufdd1{kind}:{base64.b64encode(file).decode()}\ufdd2"


def has_media(text: str) -> bool:
    return INLINE.search(text) is not None


def shown(text: str) -> str:
    """For people to read, with `[image]` and `[audio]` in the files' places."""
    return INLINE.sub(r"[\1]", text)
