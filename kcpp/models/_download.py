"""Downloads that resume after a cut connection, a cancel or a killed process, and never join two versions of a file.

NAME.part holds the bytes so far, and NAME.resume says which version of the remote file they belong to.
"""

import hashlib
import os
import re
import shutil
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

import requests

from kcpp._errors import ModelError
from kcpp.models._gguf_file import START_BYTES, check_start
from kcpp.models._http import Client, TransientError
from kcpp.models._progress import DOWNLOADING, Progress, Report
from kcpp.models._store import locked, models_folder, read_record, write_record

_CHUNK_BYTES = 1 << 17
_HASH_BYTES = 1 << 22
_SECONDS_UNTIL_ABANDONED = 30 * 86400


@dataclass(frozen=True)
class Download:
    """A `pinned` URL always gives the same bytes, so it resumes without the server's word for that."""

    url: str
    path: Path
    size: int | None = None
    sha256: str | None = None
    pinned: bool = False


def download_all(
    client: Client, downloads: Sequence[Download], name: str, report: Report, total: int | None = None
) -> None:
    """Fetch those files that are not there yet, reported as one job. `total` is for a job that has more to come."""
    if total is None and all(download.size is not None for download in downloads):
        total = sum(download.size or 0 for download in downloads)
    if missing := [download for download in downloads if not download.path.is_file()]:
        _remove_abandoned(but={each.path.parent for each in missing})
        to_come = (max((each.size or 0) - _size_of(_partial_of(each.path)), 0) for each in missing)
        _check_space(missing[0].path, sum(to_come), name)
    finished = 0

    def on_progress(done: int, size: int | None) -> None:
        report(Progress(DOWNLOADING, name, finished + done, size if total is None and len(downloads) == 1 else total))

    for download in downloads:
        if not download.path.is_file():
            transfer = _Transfer(client, download, on_progress)
            with locked(download.path.parent, transfer.poll):
                if not download.path.is_file():
                    transfer.run()
        finished += download.path.stat().st_size


def _remove_abandoned(but: set[Path]) -> None:
    """A signed address that was renewed, or a file that changed on the hub, leaves its half in another folder."""
    with suppress(OSError):
        for record in (each for kind in ("hub/*", "web") for each in models_folder().glob(f"{kind}/*/*.resume")):
            paths = [path for path in (record.with_suffix(".part"), record) if path.exists()]
            if record.parent not in but and time.time() - paths[0].stat().st_mtime > _SECONDS_UNTIL_ABANDONED:
                for path in paths:
                    path.unlink()


def _partial_of(path: Path) -> Path:
    return path.with_name(path.name + ".part")


def _size_of(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def _check_space(path: Path, needed: int, name: str) -> None:
    folder = next(parent for parent in path.parents if parent.exists())
    if needed > (free := shutil.disk_usage(folder).free):
        raise ModelError(
            f"{name} needs {needed / 1e6:,.0f} MB more on the disk of {folder}, and {free / 1e6:,.0f} MB are free. "
            "Make room, or choose a folder on another disk with --downloaddir."
        )


class _Transfer:
    def __init__(self, client: Client, download: Download, on_progress: Callable[[int, int | None], None]) -> None:
        self._client = client
        self._download = download
        self._on_progress = on_progress
        self._size = download.size
        self._partial = _partial_of(download.path)
        self._record = download.path.with_name(download.path.name + ".resume")
        self._digest = hashlib.sha256()
        self._hashed = 0

    def poll(self) -> int:
        """Report the bytes on disk, whichever process is writing them."""
        done = self._stored_bytes()
        self._on_progress(done, self._size)
        return done

    def run(self) -> None:
        self._client.retry(self._attempt, self.poll)
        self._check_start()
        self._hash_new_bytes()
        if self._download.sha256 and self._digest.hexdigest() != self._download.sha256:
            self._discard()
            raise self._client.failure(f"{self._download.path.name} does not match its checksum", "Try again.")
        with self._partial.open("ab") as file:
            os.fsync(file.fileno())
        self._partial.replace(self._download.path)
        self._record.unlink(missing_ok=True)

    def _attempt(self) -> None:
        record = read_record(self._record)
        if not record or not (self._download.pinned or record["version"]):
            self._discard()
            record = {"version": None, "size": None}
        offset = self._stored_bytes()
        if offset and offset == record["size"]:
            return

        headers = {"Range": f"bytes={offset}-"} if offset else {}
        if offset and not self._download.pinned:
            headers["If-Range"] = record["version"]
        with self._client.get(self._download.url, headers) as response:
            if response.status_code == HTTPStatus.OK:
                self._begin(response)
            elif offset and self._continues(response, offset, record["version"], record["size"]):
                self._size = record["size"]
            else:
                self._discard()
                raise TransientError("the server sent another part of the file than was asked for")
            self._receive(response)

    def _begin(self, response: requests.Response) -> None:
        self._discard()
        length = response.headers.get("Content-Length", "")
        # A server that compresses regardless counts other bytes than those that are stored.
        as_is = response.headers.get("Content-Encoding", "identity") == "identity"
        if self._download.size is None:
            self._size = int(length) if as_is and length.isdecimal() else None
            _check_space(self._partial, self._size or 0, self._download.path.name)
        write_record(self._record, {"version": _version(response) if as_is else None, "size": self._size})

    def _continues(self, response: requests.Response, offset: int, version: str | None, size: int | None) -> bool:
        """Some servers honour Range and ignore If-Range, so the answer is checked too."""
        sent = re.fullmatch(r"bytes (\d+)-\d+/(\d+|\*)", response.headers.get("Content-Range", ""))
        if not sent or int(sent[1]) != offset or (size is not None and sent[2] not in (str(size), "*")):
            return False
        return self._download.pinned or _version(response) == version

    def _receive(self, response: requests.Response) -> None:
        done = self._stored_bytes()
        self._partial.touch()
        for chunk in response.iter_content(_CHUNK_BYTES):
            # Closed after each chunk, so that the checks below see it, and can delete the file on Windows too.
            with self._partial.open("ab") as file:
                file.write(chunk)
            if done < START_BYTES <= done + len(chunk):
                self._check_start()
            done += len(chunk)
            self._hash_new_bytes()
            self._on_progress(done, self._size)
        if self._size is not None and done != self._size:
            if done > self._size:
                self._discard()
            raise TransientError(f"the server sent {done:,} bytes of {self._download.path.name}, not {self._size:,}")

    def _check_start(self) -> None:
        """A page or another format in a GGUF's place is neither fetched to its end nor kept."""
        if self._download.path.suffix.lower() not in (".gguf", ".bin"):
            return
        with self._partial.open("rb") as file:
            start = file.read(START_BYTES)
        try:
            check_start(self._client.label, start)
        except ModelError:
            self._discard()
            raise

    def _hash_new_bytes(self) -> None:
        if not self._download.sha256:
            return
        with self._partial.open("rb") as file:
            file.seek(self._hashed)
            while data := file.read(_HASH_BYTES):
                self._digest.update(data)
                self._hashed += len(data)
                if len(data) == _HASH_BYTES:  # catching up on a resumed file is slow, and must stay cancellable
                    self.poll()

    def _stored_bytes(self) -> int:
        return _size_of(self._partial)

    def _discard(self) -> None:
        self._partial.unlink(missing_ok=True)
        self._record.unlink(missing_ok=True)
        self._digest, self._hashed = hashlib.sha256(), 0


def _version(response: requests.Response) -> str | None:
    """What If-Range accepts as the identity of a file: a strong ETag, or else its date."""
    etag = response.headers.get("ETag", "")
    return etag if etag and not etag.startswith("W/") else response.headers.get("Last-Modified")
