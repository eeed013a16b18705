"""Converts a model once, and finds the result again."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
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
        name = f"{safe_name(self.model_name)}-{self.output_type}"
        home = models_folder() / "converted" / f"{name}-{key(self.origin)}"
        return home / key(self.state, otherarch.VERSION) / f"{name}.gguf"

    def check_settings(self, folder: Path) -> None:
        with self._named_errors():
            otherarch.check_settings(folder)

    def run(self, source: Path, report: Report, convert: Converter | None = None) -> Path:
        path = self.path
        if path.is_file():
            return path

        def on_progress(done: int, total: int | None) -> None:
            report(Progress(CONVERTING, path.stem, done, total))

        home = path.parent.parent
        with locked(home, lambda: on_progress(0, None)), self._named_errors():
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
    def _named_errors(self) -> Iterator[None]:
        try:
            yield
        except otherarch.ConversionError as error:
            raise ModelError(f"Cannot convert {self.origin}: {error}") from error
