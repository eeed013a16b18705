"""Which files are old models, told cheaply, since every start asks."""

import itertools
from pathlib import Path

# The last two are recognised only so that they can be refused by name.
_MAGICS = (b"lmgg", b"fmgg", b"tjgg", b"GGUF\x01\0\0\0", b"ccgg", b"algg")


def is_legacy(start: bytes) -> bool:
    """Whether a file that begins with these bytes, eight or more, is for convert_legacy."""
    return start.startswith(_MAGICS)


def legacy_files(path: Path) -> list[Path]:
    """The file to convert, given any part of the model, and then the others that its conversion may read."""
    if path.suffix[1:].isdecimal() and not path.with_name(f"{path.name}.1").is_file():
        from otherarch._legacy._llama import first_part

        path = first_part(path)
    parts = itertools.takewhile(Path.is_file, (path.with_name(f"{path.name}.{n}") for n in itertools.count(1)))
    return [path, *parts, *filter(Path.is_file, [path.with_name("tokenizer.json")])]
