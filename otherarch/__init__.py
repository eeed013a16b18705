"""Turns models that are not GGUF into GGUF, without PyTorch.

Importing this package is cheap: NumPy and gguf load only when a model is checked or converted.
"""

from collections.abc import Callable
from pathlib import Path

from otherarch._constants import AS_STORED, DEFAULT_OUTPUT_TYPE, OUTPUT_TYPES, VERSION, WORLD_VOCABULARY
from otherarch._errors import ConversionError
from otherarch._files import (
    LORA_SETTINGS,
    LORA_WEIGHTS,
    POOLING_SETTINGS,
    projector_path,
    settings_files,
    usual_output_type,
    weight_files,
)
from otherarch._legacy._files import is_legacy, legacy_files

__all__ = [
    "AS_STORED",
    "DEFAULT_OUTPUT_TYPE",
    "LORA_SETTINGS",
    "LORA_WEIGHTS",
    "OUTPUT_TYPES",
    "POOLING_SETTINGS",
    "VERSION",
    "WORLD_VOCABULARY",
    "ConversionError",
    "check_settings",
    "convert",
    "convert_legacy",
    "convert_lora",
    "is_legacy",
    "legacy_files",
    "projector_path",
    "settings_files",
    "usual_output_type",
    "weight_files",
]


def check_settings(folder: Path) -> None:
    """Raise ConversionError if the settings files alone rule out a conversion. The weights need not be there yet."""
    from otherarch._checkpoint import read_settings

    read_settings(folder)


def convert(
    folder: Path,
    destination: Path,
    output_type: str = DEFAULT_OUTPUT_TYPE,
    on_progress: Callable[[int, int], None] | None = None,
) -> None:
    """Write the safetensors model in `folder` to the GGUF file `destination`, which appears whole or not at all.

    A model that sees or hears also gets the file `projector_path(destination)`.
    `on_progress` gets the bytes of weights written and their total; an exception from it cancels.
    Raises ConversionError for a fault of the model's files, and OSError for one of the disk.
    """
    from otherarch._checkpoint import read_checkpoint
    from otherarch._writer import write_gguf

    _check_type(output_type)
    write_gguf(read_checkpoint(folder), destination, output_type, on_progress)


def convert_legacy(
    file: Path,
    destination: Path,
    output_type: str = AS_STORED,
    on_progress: Callable[[int, int], None] | None = None,
    forced_version: int = 0,
) -> None:
    """As `convert`, for a file from before GGUF or of GGUF version 1. Its quantization is kept, unless one is named.

    `forced_version` is one of KoboldCpp's numbers for these formats, and overrules what the file says of itself.
    """
    from otherarch._legacy._families import read_legacy
    from otherarch._writer import write_gguf

    if output_type != AS_STORED:
        _check_type(output_type)
    if destination.exists() and any(map(destination.samefile, legacy_files(file))):
        raise ConversionError(f"{destination.name} is the original, which is never replaced. Choose another name.")
    write_gguf(read_legacy(file, forced_version), destination, output_type, on_progress)


def convert_lora(
    folder: Path,
    destination: Path,
    output_type: str = "F16",
    on_progress: Callable[[int, int], None] | None = None,
    *,
    architecture: str,
    layers: int,
    heads: int,
    key_heads: int,
) -> None:
    """As `convert`, for a LoRA that PEFT has saved. The last four are as the GGUF file of its model has them."""
    from otherarch._peft import BaseModel, read_lora
    from otherarch._writer import write_gguf

    _check_type(output_type)
    write_gguf(
        read_lora(folder, BaseModel(architecture, layers, heads, key_heads)), destination, output_type, on_progress
    )


def _check_type(output_type: str) -> None:
    if output_type not in OUTPUT_TYPES:
        raise ConversionError(f"{output_type} is not a type that can be written. Choose {', '.join(OUTPUT_TYPES)}.")
