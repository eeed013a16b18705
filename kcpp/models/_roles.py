"""Checks that a file suits the part that it was named for: the model, its projector or its draft model."""

from pathlib import Path

from kcpp.models._inspection import FileKind, GgufFile, inspect_gguf
from kcpp.models._progress import Report
from kcpp.models._resolve import ResolvedModel, resolve

_TEXT = (FileKind.TEXT_MODEL,)
_WITH_VOCABULARY = (*_TEXT, FileKind.VOCABULARY, FileKind.EMBEDDING_MODEL, FileKind.ENCODER_DECODER)


def inspect_text_model(path: Path, vocabulary_only: bool) -> GgufFile:
    return inspect_gguf(path, *(_WITH_VOCABULARY if vocabulary_only else _TEXT))


def inspect_embedder(path: Path) -> GgufFile:
    return inspect_gguf(path, FileKind.EMBEDDING_MODEL, FileKind.TEXT_MODEL)


def shown_name(model: ResolvedModel, file: GgufFile) -> str:
    own_name = file.metadata.get("general.name")
    # Ollama names its files by their hash.
    return str(own_name) if own_name and model.name.startswith("sha256-") else model.name


def resolve_projector(source: str, report: Report) -> Path:
    return inspect_gguf(resolve(source, report).path, FileKind.PROJECTOR).path


def resolve_draft_model(source: str, report: Report) -> Path:
    return inspect_gguf(resolve(source, report).path, FileKind.TEXT_MODEL, FileKind.DRAFTER).path
