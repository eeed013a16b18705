"""Decides what kind of source a model is, and turns every failure into a ModelError."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from kcpp._errors import ModelError
from kcpp.models._conversion import as_current_gguf
from kcpp.models._hub import resolve_hub
from kcpp.models._hub_source import PREFIX, HubSource
from kcpp.models._local import resolve_local
from kcpp.models._progress import Progress, Report
from kcpp.models._store import models_folder
from kcpp.models._web import is_url, resolve_url

STARTER_MODEL = "hf:HuggingFaceTB/SmolLM2-360M-Instruct:Q8_0"


@dataclass(frozen=True)
class ResolvedModel:
    """A GGUF file, and a name for it that is fit to show."""

    path: Path
    name: str


class _Cancelled(BaseException):
    """Carries the callback's exception past the handlers here, which could take it for a disk or network fault."""

    def __init__(self, reason: Exception) -> None:
        self.reason = reason


def resolve(
    source: str, on_progress: Callable[[Progress], None] | None = None, forced_version: int = 0
) -> ResolvedModel:
    """Find, download or convert `source`: a model file, a safetensors folder, a URL or hf:OWNER/REPO[/FILE|:QUANT].

    A model that was fetched before needs no network. An exception from `on_progress` cancels and comes out
    unchanged; a cancelled download resumes on the next call. Any other failure is a ModelError.
    `forced_version` is as --forceversion.
    """
    with reporting(on_progress) as report:
        path = as_current_gguf(find(source, report), forced_version, report)
    return ResolvedModel(path, path.stem)


@contextmanager
def reporting(on_progress: Callable[[Progress], None] | None) -> Iterator[Report]:
    """Within it, the callback's exceptions come out unchanged, and the disk's as ModelError."""

    def report(progress: Progress) -> None:
        try:
            if on_progress:
                on_progress(progress)
        except Exception as reason:
            raise _Cancelled(reason) from None

    try:
        yield report
    except _Cancelled as cancelled:
        raise cancelled.reason from None
    except OSError as error:
        raise _disk_error(error) from error


def find(source: str, report: Report) -> Path:
    pasted = source.strip()
    if not pasted:
        raise ModelError(f"No model was named. Give a GGUF file, a folder, a URL or a name such as {STARTER_MODEL}.")
    if pasted.lower().startswith(PREFIX):
        return resolve_hub(HubSource.parse(pasted), report)
    if is_url(pasted):
        return resolve_url(pasted, report)
    return resolve_local(source, report)


def _disk_error(error: OSError) -> ModelError:
    store, cause = models_folder(), error.strerror or error
    if error.filename and not (Path(error.filename).is_relative_to(store) or store.is_relative_to(error.filename)):
        return ModelError(f"Cannot read {error.filename}: {cause}. Check the path and its permissions.")
    return ModelError(
        f"Cannot store the model in {store}: {cause}. Fix that, or choose another folder with --downloaddir."
    )
