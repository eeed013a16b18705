"""launcher.json: recent models, the settings of each, and how the window looks."""

import contextlib
import json
import os
import tempfile
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from kcpp._paths import data_folder

FORMAT = 1
APPEARANCES = ("system", "light", "dark")
SCALES = (0, 100, 125, 150, 175, 200, 250, 300)  # in percent; 0 follows the desktop
_MOST_RECENT = 5


def _path() -> Path:
    return data_folder() / "launcher.json"


@dataclass
class Remembered:
    """Settings go by the keys of a config file. `shared` holds those that belong to no one model, such as the port."""

    recent: list[str] = field(default_factory=list)
    models: dict[str, dict[str, Any]] = field(default_factory=dict)
    shared: dict[str, Any] = field(default_factory=lambda: {"launch": True})
    appearance: str = "system"
    scale: int = 0

    @classmethod
    def load(cls) -> tuple[Self, str]:
        """With a note if the file was of no use. It is then set aside, never overwritten."""
        try:
            return cls._from(json.loads(_path().read_bytes())), ""
        except (FileNotFoundError, NotADirectoryError):
            return cls(), ""
        except (OSError, ValueError, RecursionError):
            aside = _path().with_name("launcher.unread.json")
            with contextlib.suppress(OSError):
                _path().replace(aside)
            return cls(), f"The remembered settings are damaged or from a newer kcpp. They are kept in {aside}."

    @classmethod
    def _from(cls, stored: Any) -> Self:
        if not isinstance(stored, dict) or stored.get("format") != FORMAT:
            raise ValueError("another format")
        known = {name: stored.get(name, usual) for name, usual in asdict(cls()).items()}
        read = cls(**known)
        read.appearance = read.appearance if read.appearance in APPEARANCES else "system"
        read.scale = int(read.scale) if read.scale in SCALES else 0
        if not (
            all(type(getattr(read, name)) is type(usual) for name, usual in asdict(cls()).items())
            and all(isinstance(source, str) for source in read.recent)
            and all(isinstance(values, dict) for values in read.models.values())
        ):
            raise ValueError("another shape")
        return read

    def used(self, source: str) -> None:
        self.recent = [source, *(each for each in self.recent if each != source)][:_MOST_RECENT]

    def save(self) -> None:
        """For the owner's eyes only, since it may hold passwords."""
        data_folder().mkdir(parents=True, exist_ok=True)
        descriptor, partial = tempfile.mkstemp(prefix="launcher.", suffix=".part", dir=data_folder())
        try:
            with os.fdopen(descriptor, "w", encoding="utf-8") as file:
                json.dump({"format": FORMAT, **asdict(self)}, file, indent=2)
            Path(partial).replace(_path())
        finally:
            Path(partial).unlink(missing_ok=True)
