"""From a source and keywords to an open model."""

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kcpp import models
from kcpp._errors import RequestError
from kcpp._library import logs
from kcpp._library.keywords import without_flags
from kcpp._library.results import Progress
from kcpp._library.waiting import GoesOn, aside
from kcpp.engine.load_settings import LoadSettings
from kcpp.engine.native import NativeModel

_JOINED = ("metadata_overrides", "rpc_hosts", "devices", "tensor_overrides", "draft_devices")
_OVERRIDE_TYPES = {bool: "bool", int: "int", float: "float", str: "str"}


def source_text(source: Any, field: str = "source") -> str:
    if not isinstance(source, str | os.PathLike):
        raise RequestError(f"should be a path, a URL or hf:OWNER/REPO, not {type(source).__name__}", field)
    return os.fsdecode(source)


def lasting(source: Any, field: str = "source") -> str:
    """Means the same in another working folder."""
    text = source_text(source, field)
    path = os.path.expanduser(text)  # noqa: PTH111 - Path's raises for an unknown user
    is_local = field.endswith("_dir") or os.path.exists(path)  # noqa: PTH110 - and for a long URL
    return str(Path(path).absolute()) if text and is_local else text


@dataclass(frozen=True)
class Fetching:
    """How sources become files."""

    on_progress: Callable[[Progress], object] | None = None
    download_dir: Any = ""
    no_certify: bool = False

    def __post_init__(self) -> None:
        if self.on_progress is not None and not callable(self.on_progress):
            raise RequestError("should be a function", "on_progress")

    @contextlib.contextmanager
    def __call__(self) -> Iterator[Callable[[models.Progress], None]]:
        def report(progress: models.Progress) -> None:
            fraction = progress.done / progress.total if progress.total else None
            self.tell(
                Progress("converting" if progress.action == "Converting" else "downloading", progress.name, fraction)
            )

        with models.fetch_preferences(source_text(self.download_dir or "", "download_dir"), self.no_certify):
            yield report

    def tell(self, progress: Progress) -> None:
        if self.on_progress:
            self.on_progress(progress)


def load_settings(options: Mapping[str, Any]) -> LoadSettings:
    fields = {name: os.fsdecode(value) if isinstance(value, os.PathLike) else value for name, value in options.items()}
    if isinstance(overrides := fields.get("metadata_overrides"), Mapping):
        fields["metadata_overrides"] = [_override(*entry) for entry in overrides.items()]
    for name in _JOINED:
        if isinstance(listed := fields.get(name), list | tuple):
            fields[name] = ",".join(map(str, listed))
    settings = LoadSettings.parse({"no_disk_cache": "cache_dir" not in fields, **fields})
    settings.check()
    return settings


def _override(key: str, value: object) -> str:
    if type(value) not in _OVERRIDE_TYPES:
        raise RequestError(f"{key} should be a number, a string or a bool", "metadata_overrides")
    return f"{key}={_OVERRIDE_TYPES[type(value)]}:{str(value).lower() if isinstance(value, bool) else value}"


@dataclass(frozen=True)
class Opened:
    name: str
    path: Path
    file: models.GgufFile
    native: NativeModel


def open_model(source: str, settings: LoadSettings, fetching: Fetching, forced_version: int) -> Opened:
    if not isinstance(forced_version, int):
        raise RequestError("should be a whole number", "forced_version")
    with fetching() as report:
        resolved = models.resolve(source, report, forced_version)
        file = models.inspect_text_model(resolved.path, settings.vocabulary_only)
        settings = _with_side_models(settings, source, resolved.path, report)
    name = models.shown_name(resolved, file)
    logs.follow_level()
    native = _loaded(resolved.path, settings, lambda fraction: fetching.tell(Progress("loading", name, fraction)))
    for note in native.info.notes:
        logs.notes.info("%s", without_flags(note))
    return Opened(name, resolved.path, file, native)


def _with_side_models(
    settings: LoadSettings, source: str, model: Path, report: Callable[[models.Progress], None]
) -> LoadSettings:
    if settings.vocabulary_only:
        return settings
    if settings.draft_model:
        draft_model = models.resolve_draft_model(settings.draft_model, report)
        settings = settings.model_copy(update={"draft_model": str(draft_model)})
    if settings.no_mmproj:
        return settings.with_projector(None)
    if settings.mmproj:
        return settings.with_projector(models.resolve_projector(settings.mmproj, report))
    found = models.find_projector(source, model, report)
    if found.note:
        logs.notes.info("%s", without_flags(found.note))
    return settings.with_projector(found.path)


def _loaded(path: Path, settings: LoadSettings, on_progress: Callable[[float], None]) -> NativeModel:
    def load(goes_on: GoesOn) -> NativeModel:
        def report(fraction: float) -> None:
            if not goes_on(fraction):
                raise InterruptedError

        return NativeModel(path, settings, report)

    def discard(native: NativeModel) -> None:
        native.stop()
        native.close()

    return aside(load, on_progress, discard)
