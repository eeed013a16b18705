"""Finds the projector that a model came with."""

from dataclasses import dataclass
from pathlib import Path

from kcpp._errors import ModelError
from kcpp.models._hub import fetch_projector
from kcpp.models._hub_source import HubSource
from kcpp.models._inspection import FileKind, inspect_gguf
from kcpp.models._progress import Report
from kcpp.models._projector_names import best_first, is_projector, projector_for
from kcpp.models._resolve import reporting


@dataclass(frozen=True)
class FoundProjector:
    path: Path | None = None
    note: str = ""  # why one that seems to be there is not used


def find_projector(source: str, model: Path, report: Report) -> FoundProjector:
    """For the `model` that `source` was resolved to. Its text does not depend on this, so a failure is only a note."""
    try:
        with reporting(report) as guarded:
            path = fetch_projector(on_hub, guarded) if (on_hub := HubSource.of(source)) else None
        if path is None:
            names = _names_in(model.parent)
            if not (name := projector_for(model.name, names)):
                return FoundProjector(note=_note_on(best_first(list(filter(is_projector, names))), model, names))
            path = model.with_name(name)
        return FoundProjector(inspect_gguf(path, FileKind.PROJECTOR).path)
    except ModelError as error:
        return FoundProjector(note=f"Images and audio are off: {error}")


def _names_in(folder: Path) -> list[str]:
    try:
        return [each.name for each in folder.iterdir()]
    except OSError:  # a folder can give a file and still not list its names
        return []


def _note_on(projectors: list[str], model: Path, names: list[str]) -> str:
    """Nothing about one that plainly belongs to another model there."""
    models = [name for name in names if name.lower().endswith(".gguf") and not is_projector(name)]
    taken = {projector_for(name, names) for name in models if name != model.name}
    if not projectors or taken - {None}:
        return ""
    return f"{projectors[0]} lies beside the model, but its name does not say that it belongs to it. --mmproj uses it."
