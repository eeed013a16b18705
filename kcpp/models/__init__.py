"""From what the user gave as a model to a GGUF file on this computer.

Every start-up imports this package, so the HTTP client and the converter's libraries load only when there is
something to fetch or convert.
"""

from kcpp.models._adapters import adapter_kind, resolve_adapter
from kcpp.models._gguf_header import LongList
from kcpp.models._hub import stored_hub_file, stored_hub_models
from kcpp.models._inspection import FileKind, GgufFile, inspect_gguf
from kcpp.models._original import Original, find_original, scratch_beside
from kcpp.models._preferences import fetch_preferences
from kcpp.models._progress import Progress
from kcpp.models._projector import FoundProjector, find_projector
from kcpp.models._resolve import STARTER_MODEL, ResolvedModel, resolve
from kcpp.models._roles import inspect_embedder, inspect_text_model, resolve_draft_model, resolve_projector, shown_name
from kcpp.models._store import models_folder
from kcpp.models._web import fetch_file, is_url, without_secrets

__all__ = [
    "STARTER_MODEL",
    "FileKind",
    "FoundProjector",
    "GgufFile",
    "LongList",
    "Original",
    "Progress",
    "ResolvedModel",
    "adapter_kind",
    "fetch_file",
    "fetch_preferences",
    "find_original",
    "find_projector",
    "inspect_embedder",
    "inspect_gguf",
    "inspect_text_model",
    "is_url",
    "models_folder",
    "resolve",
    "resolve_adapter",
    "resolve_draft_model",
    "resolve_projector",
    "scratch_beside",
    "shown_name",
    "stored_hub_file",
    "stored_hub_models",
    "without_secrets",
]
