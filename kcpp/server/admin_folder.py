"""What may be swapped in. A client's name is only ever compared with this list, and never made into a path."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import otherarch
from kcpp._errors import RequestError

CONFIG_SUFFIXES = (".kcpps", ".kcppt")
SUFFIXES = (".gguf", *CONFIG_SUFFIXES)
INITIAL_MODEL = "initial_model"
UNLOAD_MODEL = "unload_model"


@dataclass(frozen=True)
class Choice:
    """`base` is a config file that takes the place of --baseconfig."""

    name: str
    file: Path | None = None
    base: Path | None = None


class AdminFolder:
    def __init__(self, folder: str) -> None:
        self._folder = Path(folder).expanduser() if folder else None

    def names(self) -> list[str]:
        return [*self._files(), INITIAL_MODEL, UNLOAD_MODEL]

    def find(self, name: str) -> Choice | None:
        if name in (INITIAL_MODEL, UNLOAD_MODEL):
            return Choice(name)
        file = self._files().get(name)
        return Choice(name, file) if file else None

    def choose(self, name: str, base_name: str = "") -> Choice:
        choice, base = self.find(name), self._files().get(base_name)
        if not choice:
            raise RequestError("is not among the names that /api/admin/list_options gives", "filename")
        if base_name and not (base and base.suffix.lower() in CONFIG_SUFFIXES):
            raise RequestError("is not among the config files that /api/admin/list_options gives", "baseconfig")
        return Choice(name, choice.file, base)

    def weights(self) -> dict[str, Path]:
        """Whatever may be an adapter: GGUF files, and folders that PEFT has saved."""
        return self._listed(_may_be_an_adapter)

    def _files(self) -> dict[str, Path]:
        return self._listed(_is_offered)

    def _listed(self, is_offered: Callable[[Path], bool]) -> dict[str, Path]:
        if not self._folder:
            return {}
        top = _entries(self._folder)
        paths = [*top, *(path for each in top for path in _entries(each))]
        offered = filter(is_offered, paths)
        return dict(sorted((path.relative_to(self._folder).as_posix(), path) for path in offered))


def _entries(folder: Path) -> list[Path]:
    try:
        return [path for path in folder.iterdir() if not path.name.startswith(".")]
    except OSError:  # a file, or a folder that cannot be read
        return []


def _may_be_an_adapter(path: Path) -> bool:
    return os.path.isfile(path if path.suffix.lower() == ".gguf" else path / otherarch.LORA_SETTINGS)  # noqa: PTH113


def _is_offered(path: Path) -> bool:
    try:
        if path.suffix.lower() == ".bin" and path.is_file():
            with path.open("rb") as file:
                return otherarch.is_legacy(file.read(8))
        return path.suffix.lower() in SUFFIXES and path.is_file()
    except OSError:
        return False
