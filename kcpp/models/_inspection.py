"""What a GGUF file is for, and whether it is whole."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any

from kcpp._errors import ModelError
from kcpp.models._gguf_file import checked_first_part, part_names
from kcpp.models._gguf_header import Header, TensorEntry, read_header

_OTHER_MODEL = "Choose a chat or text completion model."


class FileKind(Enum):
    """What to call such a file, and what to do with one."""

    TEXT_MODEL = ("a text model", "Give it to --model.")
    EMBEDDING_MODEL = ("a model for embeddings or reranking", "Give it to --embeddingsmodel.")
    PROJECTOR = ("a projector for images or audio", "Give it to --mmproj, and the model that it is for to --model.")
    LORA = ("a LoRA adapter", "Give it to --lora, and the model that it is for to --model.")
    CONTROL_VECTOR = ("a control vector", "Give it to --control-vector, and the model that it is for to --model.")
    DRAFTER = ("a drafter for another model", "Give it to --draftmodel, and the model that it is for to --model.")
    VOCABULARY = ("a vocabulary without weights", "Download the whole model, or add --vocabonly to count tokens.")
    IMPORTANCE_MATRIX = ("an importance matrix for quantizing", "Choose one of the model files that came with it.")
    ENCODER_DECODER = ("an encoder-decoder model, which kcpp does not run", _OTHER_MODEL)
    DIFFUSION_MODEL = ("a diffusion model for text, which kcpp does not run", _OTHER_MODEL)
    MEDIA_MODEL = ("a model for making images, video or sound, which kcpp does not run", _OTHER_MODEL)
    UNKNOWN = ("a GGUF file that names no architecture, as those for making images often do", _OTHER_MODEL)

    def __init__(self, description: str, next_step: str) -> None:
        self.description = description
        self.next_step = next_step


# llama.cpp judges whatever is not listed, and refuses by kind too, but can only say less.
_ARCHITECTURES = {
    FileKind.PROJECTOR: "clip",
    FileKind.CONTROL_VECTOR: "controlvector",
    FileKind.DRAFTER: "eagle3 dflash",
    FileKind.ENCODER_DECODER: "t5 whisper",
    FileKind.DIFFUSION_MODEL: "dream llada llada-moe rnd1",
    FileKind.EMBEDDING_MODEL: "bert modern-bert nomic-bert nomic-bert-moe neo-bert jina-bert-v2 jina-bert-v3 eurobert "
    "gemma-embedding llama-embed t5encoder",
    FileKind.MEDIA_MODEL: "flux sd1 sdxl sd3 aura hidream cosmos ltxv hyvid wan lumina2 qwen_image wavtokenizer-dec "
    "kokoro",
}
_TYPES = {"mmproj": FileKind.PROJECTOR, "adapter": FileKind.LORA, "imatrix": FileKind.IMPORTANCE_MATRIX}


@dataclass(frozen=True)
class GgufFile:
    """`path` is the first part. The tensors and the size are those of all parts."""

    path: Path
    kind: FileKind
    version: int
    metadata: Mapping[str, Any]
    tensors: Sequence[TensorEntry]
    size: int
    parts: int

    @property
    def architecture(self) -> str:
        return str(self.metadata.get("general.architecture", ""))

    def setting(self, name: str) -> Any:
        """One of the architecture's own, such as "embedding_length"; None if the file lacks it."""
        return self.metadata.get(f"{self.architecture}.{name}")


def inspect_gguf(path: Path, *wanted: FileKind) -> GgufFile:
    """Raises ModelError, with the file's name, the cause and the next step, unless the file is whole and, if any kinds
    are given, of one of them.
    """
    try:
        if not path.is_file():
            raise ModelError(f"{path} {'is not a file' if path.exists() else 'does not exist'}. Check the path.")
        first = checked_first_part(path)
        headers = _read_parts(first)
    except OSError as error:
        cause = f"{error.filename or path}: {error.strerror}"
        raise ModelError(f"Cannot read {cause}. Check the path and its permissions.") from None
    metadata, tensors = headers[0].metadata, [tensor for header in headers for tensor in header.tensors]
    if metadata.get("split.tensors.count", len(tensors)) != len(tensors):
        raise ModelError(f"The parts of {first} do not belong together. Download them all from one place.")
    kind = _kind_of(metadata, bool(tensors))
    if wanted and kind not in wanted:
        contrast = "" if "kcpp" in kind.description or kind is FileKind.UNKNOWN else f", not {wanted[0].description}"
        raise ModelError(f"{first} is {kind.description}{contrast}. {kind.next_step}")
    size = sum(header.size for header in headers)
    return GgufFile(first, kind, headers[0].version, metadata, tensors, size, len(headers))


def _read_parts(first: Path) -> list[Header]:
    headers = [_read_whole(first)]
    names = part_names(first.name)
    count = headers[0].metadata.get("split.count", 0)
    if not isinstance(count, int) or count <= 1:  # parts that were merged may keep the first one's name
        return headers
    headers += [_read_whole(first.with_name(name)) for name in names[1:]]
    for index, (name, header) in enumerate(zip(names, headers, strict=True)):
        number, of = header.metadata.get("split.no"), header.metadata.get("split.count")
        if not isinstance(number, int) or not isinstance(of, int):
            raise ModelError(f"{first.with_name(name)} is no part of a split model. Download that part again.")
        if (number, of) != (index, len(names)):
            raise ModelError(
                f"{first.with_name(name)} is part {number + 1} of {of}, which its name does not say. Put all parts in "
                f"one folder, with their names ending as in -00001-of-{of:05}.gguf."
            )
    return headers


def _read_whole(path: Path) -> Header:
    header = read_header(path)
    if header.size < header.full_size:
        amounts = f"{header.size:,} of {header.full_size:,} bytes"
        raise ModelError(f"{path} is incomplete: it has {amounts}. Let its download finish, or download it again.")
    return header


def _kind_of(metadata: Mapping[str, Any], has_tensors: bool) -> FileKind:
    architecture = str(metadata.get("general.architecture", ""))
    if stated := _TYPES.get(str(metadata.get("general.type"))):
        return stated
    if not architecture:
        return FileKind.UNKNOWN
    if not has_tensors and "tokenizer.ggml.tokens" in metadata:
        return FileKind.VOCABULARY
    for kind, names in _ARCHITECTURES.items():
        if architecture in names.split():
            return kind
    return (
        FileKind.EMBEDDING_MODEL if metadata.get(f"{architecture}.attention.causal") is False else FileKind.TEXT_MODEL
    )
