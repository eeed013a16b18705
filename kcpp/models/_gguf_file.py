"""What can be told about a GGUF file from its name and its first bytes."""

import re
from pathlib import Path

import otherarch
from kcpp._errors import ModelError

START_BYTES = 512
_ARCHIVES = (b"PK\x03\x04", b"\x1f\x8b", b"7z\xbc\xaf", b"Rar!")
_PART = re.compile(r"(?P<stem>.*)-\d{5}-of-(?P<count>(?!00000)\d{5})(?P<suffix>\.gguf)", re.IGNORECASE)


def part_names(name: str) -> list[str]:
    """All parts of the model that `name` belongs to, in order: just `name`, unless the model is split."""
    part = _PART.fullmatch(name)
    if not part:
        return [name]
    count = part["count"]
    return [f"{part['stem']}-{number:05}-of-{count}{part['suffix']}" for number in range(1, int(count) + 1)]


def check_start(name: str, start: bytes) -> None:
    """Raise ModelError, saying what the file is instead, unless `start` is the beginning of a GGUF file."""
    if start.startswith(b"GGUF") or otherarch.is_legacy(start):
        return
    if not start:
        fault = "is empty. Download it again."
    elif start.startswith(b"version https://git-lfs"):
        fault = "is a Git LFS pointer, not the model. Run `git lfs pull` in its repository, or download the file."
    elif start.removeprefix(b"\xef\xbb\xbf").lstrip().lower().startswith((b"<!doctype", b"<html", b"<head", b"<?xml")):
        fault = "is a web page, not a model. Use the address behind that page's download button."
    elif start[8:10] == b'{"':
        fault = "is a safetensors file. Give the folder that holds it with its config.json, or hf:OWNER/REPO."
    elif not start.strip(b"\0"):
        fault = "is not a GGUF file: it starts with zeros. Let its download finish, or download it again."
    elif start.startswith(_ARCHIVES):
        fault = "is not a GGUF file but an archive, or PyTorch's own file. Unpack it, or use a GGUF of this model."
    elif (
        len(start) < START_BYTES
        and (text := " ".join(start.decode("latin-1").split())).isascii()
        and text.isprintable()
    ):
        fault = f"is not a GGUF file but a short text, perhaps a server's refusal ({text[:100]}). Download it again."
    else:
        fault = "is not a GGUF file. Give a .gguf file or a folder of safetensors."
    raise ModelError(f"{name} {fault}")


def checked_first_part(path: Path) -> Path:
    """The file to load for the model that `path` is, or is a part of."""
    parts = [path.with_name(name) for name in part_names(path.name)]
    for part in parts:
        if not part.exists():
            raise ModelError(f"{part} is missing. The model has {len(parts)} parts: put them all in one folder.")
        with part.open("rb") as file:
            check_start(str(part), file.read(START_BYTES))
    return parts[0]
