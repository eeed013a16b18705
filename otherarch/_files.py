"""Which files of a Hugging Face model a conversion reads. Works on names, so it serves a remote listing too."""

from collections.abc import Collection

SHARD_INDEX = "model.safetensors.index.json"
SINGLE_WEIGHTS = "model.safetensors"

_SETTINGS = (
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "chat_template.jinja",
    SHARD_INDEX,
)
# The same weights in Mistral's layout, a LoRA, and hidden files such as macOS's "._" companions.
_NOT_THE_MODEL = ("consolidated", "adapter_", ".")


def settings_files(names: Collection[str]) -> list[str]:
    """The small files that describe the model, among the file names of its folder."""
    return [name for name in _SETTINGS if name in names]


def weight_files(names: Collection[str]) -> list[str]:
    """The files that hold the model's tensors, among the file names of its folder."""
    if SINGLE_WEIGHTS in names:
        return [SINGLE_WEIGHTS]
    return sorted(name for name in names if name.endswith(".safetensors") and not name.startswith(_NOT_THE_MODEL))
