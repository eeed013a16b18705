"""The files of a repository at one commit. Listings are kept, so that a name can be resolved without the network."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from kcpp.models._store import key, locked, models_folder, read_record, write_record

BRANCH = "main"


@dataclass(frozen=True)
class HubFile:
    path: str
    size: int
    git_id: str
    sha256: str | None  # the hub knows it for large files only


@dataclass(frozen=True)
class Listing:
    repository: str  # as the hub spells it
    commit: str  # or BRANCH, from a mirror that lists nothing else
    files: dict[str, HubFile]  # by path


def repository_folder(repository: str) -> Path:
    # The hub ignores case, and so do some file systems.
    return models_folder() / "hub" / repository.lower().replace("/", "--")


def stored_listings(repository: str) -> Iterator[Listing]:
    """Newest first."""
    paths = repository_folder(repository).glob("listing-*.json")
    for path in sorted(paths, key=lambda path: path.stat().st_mtime_ns, reverse=True):
        record = read_record(path) or {}
        try:
            files = {file["path"]: HubFile(**file) for file in record["files"]}
            listing = Listing(record["repository"], record["commit"], files)
        except (KeyError, TypeError):
            continue  # it will be fetched again
        yield listing


def store_listing(repository: str, listing: Listing) -> None:
    folder = repository_folder(repository)
    files = [asdict(file) for file in listing.files.values()]
    record = {"repository": listing.repository, "commit": listing.commit, "files": files}
    with locked(folder, while_waiting=lambda: None):
        write_record(folder / f"listing-{key(record)}.json", record)
