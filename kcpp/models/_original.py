"""A model as it was published, for those who want it converted to a file of their own."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import otherarch
from kcpp.models._conversion import is_old, named_errors
from kcpp.models._hub import download_hub
from kcpp.models._hub_source import HubSource
from kcpp.models._progress import CONVERTING, Progress, Report
from kcpp.models._resolve import find, reporting
from kcpp.models._store import locked


@dataclass(frozen=True)
class Original:
    """`path` is a folder of safetensors, a file from before GGUF version 2, or a GGUF file."""

    label: str
    path: Path
    usual_type: str = otherarch.AS_STORED

    @property
    def is_gguf(self) -> bool:
        return self.path.is_file() and not is_old(self.path)

    def convert(self, destination: Path, output_type: str, forced_version: int, report: Report) -> None:
        def on_progress(done: int, total: int) -> None:
            report(Progress(CONVERTING, destination.stem, done, total))

        with named_errors(self.label):
            if self.path.is_dir():
                otherarch.convert(self.path, destination, output_type, on_progress)
            else:
                first = otherarch.legacy_files(self.path)[0]
                otherarch.convert_legacy(first, destination, output_type, on_progress, forced_version)


def find_original(source: str, on_progress: Callable[[Progress], None]) -> Original:
    """As `resolve`, but nothing is converted."""
    with reporting(on_progress) as report:
        if on_hub := HubSource.of(source.strip()):
            path = download_hub(on_hub, report)
            usual_type = on_hub.quant or otherarch.DEFAULT_OUTPUT_TYPE
            return Original(on_hub.label, path, usual_type if path.is_dir() else otherarch.AS_STORED)
        folder = Path(os.path.expanduser(source))  # noqa: PTH111
        if folder.is_dir() and otherarch.weight_files(os.listdir(folder)):  # noqa: PTH208
            return Original(str(folder), folder, otherarch.DEFAULT_OUTPUT_TYPE)
        path = find(source, report)
        return Original(str(path), path)


@contextmanager
def scratch_beside(destination: Path) -> Iterator[Path]:
    """An empty folder on the destination's disk. It goes at the end, with whatever a killed process left in it."""
    home = destination.with_name(f"{destination.name}.unfinished")
    is_ours = False
    try:
        with locked(home, lambda: None):
            is_ours = True
            shutil.rmtree(home / "files", ignore_errors=True)
            (home / "files").mkdir()
            yield home / "files"
    finally:
        if is_ours:
            shutil.rmtree(home, ignore_errors=True)
