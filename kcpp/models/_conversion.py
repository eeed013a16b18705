"""Converts a model once, and finds the result again."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import otherarch
from kcpp._errors import ModelError
from kcpp.models._progress import CONVERTING, Progress, Report
from kcpp.models._store import key, locked, models_folder, safe_name

# Called as otherarch.convert is: source, destination, output type, progress.
Converter = Callable[[Path, Path, str, Callable[[int, int], None]], None]


@dataclass(frozen=True)
class Conversion:
    """`origin` says which model this is, and `state` is any JSON value that changes when its files do."""

    origin: str
    model_name: str
    output_type: str
    state: object

    @property
    def path(self) -> Path:
        name = "-".join(filter(None, (safe_name(self.model_name), self.output_type)))
        home = models_folder() / "converted" / f"{name}-{key(self.origin)}"
        return home / key(self.state, otherarch.VERSION) / f"{name}.gguf"

    def check_settings(self, folder: Path) -> None:
        with named_errors(self.origin):
            otherarch.check_settings(folder)

    def run(self, source: Path, report: Report, convert: Converter | None = None) -> Path:
        path = self.path
        if path.is_file():
            return path

        def on_progress(done: int, total: int | None) -> None:
            report(Progress(CONVERTING, path.stem, done, total))

        home = path.parent.parent
        with locked(home, lambda: on_progress(0, None)), named_errors(self.origin):
            if not path.is_file():
                for leftover in home.glob("*/*.part"):  # of a process that was killed
                    leftover.unlink()
                path.parent.mkdir(exist_ok=True)
                (convert or otherarch.convert)(source, path, self.output_type, on_progress)
                for outdated in home.iterdir():
                    if outdated.is_dir() and outdated != path.parent:
                        shutil.rmtree(outdated, ignore_errors=True)  # Windows keeps a file that is in use
        return path


@contextmanager
def named_errors(origin: str) -> Iterator[None]:
    try:
        yield
    except otherarch.ConversionError as error:
        raise ModelError(f"Cannot convert {origin}: {error}") from error


def is_old(path: Path) -> bool:
    with path.open("rb") as file:
        return otherarch.is_legacy(file.read(8))


def as_current_gguf(path: Path, forced_version: int, report: Report) -> Path:
    """The file itself, or its conversion if it is from before GGUF version 2."""
    if not is_old(path):
        return path
    with named_errors(str(path)):
        first, *_ = files = otherarch.legacy_files(path)
    state = [forced_version, *((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files)]
    convert = partial(otherarch.convert_legacy, forced_version=forced_version)
    return Conversion(str(first), first.stem, otherarch.AS_STORED, state).run(first, report, convert)
