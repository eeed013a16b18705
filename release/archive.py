"""Appends a folder to the starter, which makes the single file.

After the starter come the files' contents, in pieces that are each a zlib stream, and then the index as one more. Last
are the index's packed and plain sizes and the Adler-32 of those two, as big-endian 32-bit numbers, and MAGIC.

The index is UTF-8. Its first line is the name of the folder to unpack into, and its second the program to run. Each
further line has three fields between tabs: `file` or `program`, a path, and each piece's offset, packed size and size;
or `link`, a path and a target.
"""

import hashlib
import os
import shutil
import struct
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import BinaryIO

MAGIC = b"kcpp-pk1"
PIECE_BYTES = 2 << 20


def _pieces(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while piece := file.read(PIECE_BYTES):
            yield piece


def _append_files(folder: Path, output: BinaryIO, level: int) -> tuple[list[str], str]:
    """The index's lines, and a hash of everything."""
    lines, digest = [], hashlib.sha256()
    with ThreadPoolExecutor() as threads:
        for path in sorted(folder.rglob("*")):
            name = path.relative_to(folder).as_posix()
            if path.is_symlink():
                lines.append(f"link\t{name}\t{path.readlink().as_posix()}")
            elif path.is_file():
                places = []
                for packed, size in threads.map(lambda piece: (zlib.compress(piece, level), len(piece)), _pieces(path)):
                    places.append(f"{output.tell()} {len(packed)} {size}")
                    output.write(packed)
                    digest.update(packed)
                lines.append(f"{'program' if os.access(path, os.X_OK) else 'file'}\t{name}\t{' '.join(places)}")
    digest.update("\n".join(lines).encode())
    return lines, digest.hexdigest()[:12]


def pack(starter: Path, folder: Path, program: str, version: str, destination: Path, level: int = 9) -> None:
    partial = destination.with_name(f"{destination.name}.partial")
    partial.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(starter, partial)
    with partial.open("ab") as output:
        lines, digest = _append_files(folder, output, level)
        index = "\n".join([f"{version}-{digest}", program, *lines]).encode()
        packed = zlib.compress(index)
        sizes = struct.pack(">II", len(packed), len(index))
        output.write(packed + sizes + struct.pack(">I", zlib.adler32(sizes)) + MAGIC)
    partial.replace(destination)
