"""The text chunks of a PNG, in which a character card travels."""

import struct
import zlib
from collections.abc import Collection, Iterator, Mapping

from kcpp._errors import RequestError

SIGNATURE = b"\x89PNG\r\n\x1a\n"

_TEXT_KINDS = (b"tEXt", b"zTXt", b"iTXt")
_LONGEST_TEXT = 64 << 20


def _chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    position, kind = len(SIGNATURE), b""
    while kind != b"IEND":
        length, kind = struct.unpack(">I4s", data[position : position + 8].ljust(8, b"\xff"))
        if position + 12 + length > len(data):
            raise RequestError("the PNG is cut short. Download it again")
        yield kind, data[position + 8 : position + 8 + length]
        position += 12 + length


def _packed(kind: bytes, content: bytes) -> bytes:
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))


def _keyword(kind: bytes, content: bytes) -> str | None:
    return content.partition(b"\0")[0].decode("latin-1").lower() if kind in _TEXT_KINDS else None


def text_under(data: bytes, keyword: str) -> bytes | None:
    for kind, content in _chunks(data):
        if _keyword(kind, content) == keyword:
            text = content.partition(b"\0")[2]
            if kind == b"iTXt":
                is_compressed, text = text[:1] == b"\1", text[2:].split(b"\0", 2)[-1]
                return _inflated(text) if is_compressed else text
            return _inflated(text[1:]) if kind == b"zTXt" else text
    return None


def _inflated(data: bytes) -> bytes:
    inflater = zlib.decompressobj()
    try:
        text = inflater.decompress(data, _LONGEST_TEXT)
    except zlib.error:
        raise RequestError("the text inside the PNG is damaged") from None
    if not inflater.eof:
        raise RequestError(f"the text inside the PNG is cut short, or larger than {_LONGEST_TEXT >> 20} MB")
    return text


def with_texts(data: bytes, without: Collection[str], texts: Mapping[str, bytes]) -> bytes:
    *kept, end = (_packed(*chunk) for chunk in _chunks(data) if _keyword(*chunk) not in without)
    added = [_packed(b"tEXt", keyword.encode() + b"\0" + text) for keyword, text in texts.items()]
    return b"".join([SIGNATURE, *kept, *added, end])


def plain_picture(width: int, height: int, colour: bytes) -> bytes:
    header = struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    pixels = zlib.compress((b"\0" + colour * width) * height)
    return SIGNATURE + _packed(b"IHDR", header) + _packed(b"IDAT", pixels) + _packed(b"IEND", b"")
