"""What a model's file says of itself."""

import contextlib
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import otherarch
from kcpp.launcher.shelf import local_file
from kcpp.models import FileKind, GgufFile, inspect_gguf


@dataclass(frozen=True)
class Facts:
    path: Path
    size: int
    quantization: str
    trained_context: int


def facts_of(source: str) -> Facts | None:
    """None for a model that must be downloaded or converted first. Raises ModelError for a file that will not do."""
    path = local_file(source)
    if path is None or path.is_dir():
        return None
    with contextlib.suppress(OSError), path.open("rb") as start:
        if otherarch.is_legacy(start.read(8)):
            return None
    file = inspect_gguf(path, FileKind.TEXT_MODEL)
    trained = file.setting("context_length")
    return Facts(file.path, file.size, _quantization(file), trained if isinstance(trained, int) else 0)


def _quantization(file: GgufFile) -> str:
    from gguf import LlamaFileType

    with contextlib.suppress(KeyError, ValueError):
        return re.sub("^(MOSTLY|ALL)_", "", LlamaFileType(file.metadata["general.file_type"]).name)
    types = Counter(tensor.type_name for tensor in file.tensors if len(tensor.shape) > 1)
    return types.most_common(1)[0][0] if types else ""
