"""launcher.json: recent models, the settings of each, and how the window looks."""

import contextlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from kcpp._files import PRIVATE, name_aside, write_whole
from kcpp._paths import data_folder

FORMAT = 1
APPEARANCES = ("system", "light", "dark")
SCALES = (0, 100, 125, 150, 175, 200, 250, 300)  # in percent; 0 follows the desktop
_MOST_RECENT = 5


def _path() -> Path:
    return data_folder() / "launcher.json"


def _is_newer(stored: Any) -> bool:
    return isinstance(stored, dict) and isinstance(stored.get("format"), int) and stored["format"] > FORMAT


@dataclass
class Remembered:
    """Settings go by the keys of a config file. `shared` holds those that belong to no one model, such as the port."""

    recent: list[str] = field(default_factory=list)
    models: dict[str, dict[str, Any]] = field(default_factory=dict)
    shared: dict[str, Any] = field(default_factory=lambda: {"launch": True})
    appearance: str = "system"
    scale: int = 0

    def __post_init__(self) -> None:
        self._as_read: dict[str, Any] | None = None

    @classmethod
    def load(cls) -> tuple[Self, str]:
        """With a note if the file was of no use. It is never overwritten then: a damaged one is set aside."""
        try:
            stored = json.loads(_path().read_bytes())
            if _is_newer(stored):
                return cls(), f"A newer kcpp wrote {_path()}. It is left as it is, so this one remembers no settings."
            return cls._from(stored), ""
        except (FileNotFoundError, NotADirectoryError):
            return cls(), ""
        except OSError as error:
            return cls(), f"Cannot read {_path()}: {error.strerror}. It is left as it is, and nothing is remembered."
        except (ValueError, RecursionError):
            aside = name_aside(_path(), "unread")
            with contextlib.suppress(OSError):
                _path().replace(aside)
            return (
                cls(),
                f"The remembered settings are damaged. They are kept in {aside if aside.exists() else _path()}.",
            )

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
        read._as_read = asdict(read)
        return read

    def used(self, source: str) -> None:
        self.recent = [source, *(each for each in self.recent if each != source)][:_MOST_RECENT]

    def save(self) -> None:
        """Only what has changed here, since another window may have saved too. A file that cannot be used stays.

        It is for the owner's eyes only, since it may hold passwords.
        """
        stored, trouble = self.load()
        if trouble and _path().exists():
            return
        before = self._as_read if self._as_read and _path().exists() else asdict(Remembered())
        merged = _with_changes(asdict(stored), before, asdict(self))
        data_folder().mkdir(parents=True, exist_ok=True)
        write_whole(_path(), json.dumps({"format": FORMAT, **merged}, indent=2).encode(), PRIVATE)
        self._as_read = asdict(self)


def _with_changes(stored: Any, before: Any, now: Any) -> Any:
    if not all(isinstance(each, dict) for each in (stored, before, now)):
        return stored if now == before else now
    changed = {key: _with_changes(stored.get(key), before.get(key), now.get(key)) for key in {**stored, **now}}
    return {key: value for key, value in changed.items() if value is not None}
