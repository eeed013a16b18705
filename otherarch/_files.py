"""Which files a conversion reads and writes. Sources are chosen by name, which serves a remote listing too."""

import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from otherarch._constants import DEFAULT_OUTPUT_TYPE

SHARD_INDEX = "model.safetensors.index.json"
SINGLE_WEIGHTS = "model.safetensors"
LORA_SETTINGS = "adapter_config.json"
LORA_WEIGHTS = "adapter_model.safetensors"
POOLING_SETTINGS = "1_Pooling/config.json"

_SETTINGS = (
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "chat_template.jinja",
    "chat_template.json",
    "preprocessor_config.json",
    SHARD_INDEX,
    "modules.json",
    POOLING_SETTINGS,
)
# The same weights in Mistral's layout, a LoRA, and hidden files such as macOS's "._" companions.
_NOT_THE_MODEL = ("consolidated", "adapter_", ".")


def settings_files(names: Collection[str]) -> list[str]:
    """The small files that describe the model, among the paths within its folder."""
    older_tokenizer = () if "tokenizer.json" in names else ("tokenizer.model", "added_tokens.json", "vocab.txt")
    return [name for name in (*_SETTINGS, *older_tokenizer) if name in names]


def usual_output_type(names: Collection[str]) -> str:
    """A BERT for embeddings is small, and at Q8_0 the cosine of one word's vector to the original's falls to 0.998."""
    return "F16" if "modules.json" in names and "vocab.txt" in names else DEFAULT_OUTPUT_TYPE


def weight_files(names: Collection[str]) -> list[str]:
    """The files that hold the model's tensors, among the file names of its folder."""
    if SINGLE_WEIGHTS in names:
        return [SINGLE_WEIGHTS]
    return sorted(name for name in names if name.endswith(".safetensors") and not name.startswith(_NOT_THE_MODEL))


def projector_path(model: Path) -> Path:
    """Where the encoder of images or audio goes, if the model written to `model` has one."""
    return model.with_name(f"mmproj-{model.name}")


@contextmanager
def whole_or_absent(destination: Path) -> Iterator[Path]:
    """A path to write to, which becomes `destination` if the block ends well and is removed if not."""
    partial = destination.with_name(f"{destination.name}.{uuid.uuid4().hex[:8]}.part")
    try:
        yield partial
        partial.replace(destination)
    finally:
        partial.unlink(missing_ok=True)
