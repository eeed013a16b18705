"""Finds the projector that a model came with."""

from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from kcpp._errors import ModelError
from kcpp.models._hub import fetch_projector
from kcpp.models._hub_source import PREFIX, HubSource, is_on_hub
from kcpp.models._inspection import FileKind, inspect_gguf
from kcpp.models._progress import Report
from kcpp.models._projector_names import best_first, is_projector, projector_for
from kcpp.models._web import is_url


@dataclass(frozen=True)
class FoundProjector:
    path: Path | None = None
    note: str = ""  # why one that seems to be there is not used


def find_projector(source: str, model: Path, report: Report) -> FoundProjector:
    """For the `model` that `source` was resolved to. Its text does not depend on this, so a failure is only a note."""
    try:
        on_hub = _hub_source(source.strip())
        path = fetch_projector(on_hub, report) if on_hub else None
        if path is None:
            names = [each.name for each in model.parent.iterdir()]
            if not (name := projector_for(model.name, names)):
                return FoundProjector(note=_note_on(best_first(list(filter(is_projector, names))), model, names))
            path = model.with_name(name)
        return FoundProjector(inspect_gguf(path, FileKind.PROJECTOR).path)
    except ModelError as error:
        return FoundProjector(note=f"Images and audio are off: {error}")
    except OSError:
        return FoundProjector()  # a folder can give a file and still not list its names


def _hub_source(source: str) -> HubSource | None:
    if source.lower().startswith(PREFIX):
        return HubSource.parse(source)
    return HubSource.from_url(address) if is_url(source) and is_on_hub(address := urlsplit(source)) else None


def _note_on(projectors: list[str], model: Path, names: list[str]) -> str:
    """Nothing about one that plainly belongs to another model there."""
    models = [name for name in names if name.lower().endswith(".gguf") and not is_projector(name)]
    taken = {projector_for(name, names) for name in models if name != model.name}
    if not projectors or taken - {None}:
        return ""
    return f"{projectors[0]} lies beside the model, but its name does not say that it belongs to it. --mmproj uses it."
