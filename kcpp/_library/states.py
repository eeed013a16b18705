"""Saved states, as docs/library.md lays them out."""

import contextlib
import io
import itertools
import json
import os
import struct
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from kcpp._errors import RequestError, StateError
from kcpp._files import PRIVATE, replacing
from kcpp._library.asking import Asker

_MAGIC = b"KCPPCONV"
_FORMAT = 1
_LENGTH, _CHECKSUM = struct.Struct("<Q"), struct.Struct("<I")


def save(asker: Asker, tokens: Sequence[int] | None, path: Any) -> bytes | None:
    """With no `tokens`, of the conversation that was used last."""
    if path is None:
        _write(asker, tokens, saved := io.BytesIO())
        return saved.getvalue()
    with replacing(_as_path(path, "path"), PRIVATE) as file:
        _write(asker, tokens, file)
    return None


def load(asker: Asker, state: Any, adapters: Mapping[str, Any]) -> list[int]:
    """Gives its tokens. What another version of the engine has computed is not used, and they are read again."""
    asker.engine.check_caller()
    saved = _parsed(_bytes_of(state))
    with asker.engine.native() as native, _as_state_error():
        terms = native.state_terms()
        _check_terms(saved, terms)
        if len(saved.tokens) > (room := asker.info.context_size):
            raise StateError(f"The state has {len(saved.tokens)} tokens, and the context has room for {room}.")
        if saved.computed and saved.terms.get("engine") == terms["engine"]:
            native.import_state(saved.computed)
        elif text := list(itertools.takewhile(lambda token: not is_media(token), saved.tokens)):
            asker.read(asker.request(text, {"max_tokens": 0, "exact_cache": True, **adapters}))
    return saved.tokens


def is_media(token: int) -> bool:
    return token < 0


def _write(asker: Asker, tokens: Sequence[int] | None, file: BinaryIO) -> None:
    checksum = 0

    def write(data: bytes | memoryview) -> None:
        nonlocal checksum
        checksum = zlib.crc32(data, checksum)
        file.write(data)

    asker.engine.check_caller()
    write(_MAGIC)
    with asker.engine.native() as native:
        exported = native.export_state(tokens, write) if tokens is None or tokens else []
        terms = native.state_terms()
    if tokens is None and not exported:
        raise StateError("The cache holds no conversation to save. A call with max_tokens=0 reads one.")
    facts = {"format": _FORMAT, "model": asker.name, "terms": terms, "tokens": list(tokens or exported)}
    write(described := json.dumps(facts, separators=(",", ":")).encode())
    write(_LENGTH.pack(len(described)))
    file.write(_CHECKSUM.pack(checksum))


@dataclass(frozen=True)
class _Saved:
    model: str
    terms: Mapping[str, Any]
    tokens: list[int]
    computed: memoryview


def _parsed(data: memoryview) -> _Saved:
    if data[: len(_MAGIC)] != _MAGIC:
        raise StateError("This is not a state that save_state has written.")
    body, checksum = data[: -_CHECKSUM.size], data[-_CHECKSUM.size :]
    damaged = StateError("The state is damaged or cut short.")
    if len(body) < len(_MAGIC) + _LENGTH.size or _CHECKSUM.pack(zlib.crc32(body)) != checksum:
        raise damaged
    content, (length,) = body[len(_MAGIC) : -_LENGTH.size], _LENGTH.unpack(body[-_LENGTH.size :])
    try:
        facts = json.loads(bytes(content[-length:])) if 0 < length <= len(content) else None
    except (ValueError, RecursionError):
        raise damaged from None
    match facts:
        case {"format": int(version)} if version > _FORMAT:
            raise StateError(f"The state has format {version}, from a later kcpp. This one reads format {_FORMAT}.")
        case {"format": 1, "model": str(model), "terms": dict(terms), "tokens": list(tokens)}:
            if all(type(token) is int for token in tokens):
                return _Saved(model, terms, tokens, content[:-length])
    raise damaged


def _check_terms(saved: _Saved, terms: Mapping[str, str]) -> None:
    if "weights" not in terms:
        raise StateError("This model takes no state, as only its vocabulary is loaded.")
    if saved.terms.get("weights") != terms["weights"]:
        raise StateError(f"The state is from another model: {saved.model}.")
    if saved.terms.get("engine") != terms["engine"]:
        return
    differences = [
        f"{name} was {saved.terms.get(name) or 'unset'}, and is {terms.get(name) or 'unset'} here"
        for name in sorted({*terms, *saved.terms})
        if saved.terms.get(name) != terms.get(name)
    ]
    if differences:
        raise StateError(f"The state is from other settings: {'; '.join(differences)}.")


@contextlib.contextmanager
def _as_state_error() -> Iterator[None]:
    try:
        yield
    except StateError:
        raise
    except RequestError as error:
        raise StateError(error.problem, "state") from None


def _as_path(path: Any, field: str) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise RequestError(f"should be a path{' or bytes' * (field == 'state')}, not {type(path).__name__}", field)
    return Path(path).expanduser()


def _bytes_of(state: Any) -> memoryview:
    if isinstance(state, bytes | bytearray | memoryview):
        return memoryview(state).cast("B")
    return memoryview(_as_path(state, "state").read_bytes())
