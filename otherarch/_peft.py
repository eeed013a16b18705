"""A LoRA as PEFT saves it. Its folder says nothing of its model's shape, so the caller gives that."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from pydantic import Field

from otherarch._errors import GET_IT_AGAIN, ConversionError
from otherarch._files import LORA_SETTINGS, LORA_WEIGHTS
from otherarch._model import Floats, Model, Tensor
from otherarch._safetensors import StoredTensor, find_tensors
from otherarch._settings import Settings, read_json

_MERGE_IT = "Use a model with the adapter merged in."
_CONVERT_IT = "Convert it with llama.cpp's convert_lora_to_gguf.py."
# Those whose GGUF matrices are the original ones, but for the order of the query's and key's rows in the first few.
_PAIRING_ROWS = ("llama", "granite")
_ARCHITECTURES = (*_PAIRING_ROWS, "qwen2", "qwen3", "gpt2", "gemma", "gemma2", "gemma3", "phi3", "starcoder2")
# These start by taking a part out of the model's own weights, and PEFT takes it out again at each load.
_CHANGING_THE_MODEL = ("pissa", "olora", "corda")
_STORED_NAME = re.compile(r"(?:base_model\.model\.)?(.+)\.lora_(embedding_)?([AB])(?:\.\w+)*")


class _Config(Settings):
    peft_type: str = "LORA"
    base_model_name_or_path: str = "the model that its makers name"
    lora_alpha: float | None = None  # which other methods than LoRA lack
    alpha_pattern: dict[str, float] = Field(default_factory=dict)
    use_rslora: bool = False
    use_dora: bool = False
    init_lora_weights: bool | str = True
    alora_invocation_tokens: list[Any] = Field(default_factory=list)
    layer_replication: list[Any] = Field(default_factory=list)

    def scale_for(self, module: str, rank: int) -> float:
        try:
            alphas = [alpha for key, alpha in self.alpha_pattern.items() if re.fullmatch(rf"(.*\.)?({key})", module)]
        except re.error as error:
            raise ConversionError(f"{LORA_SETTINGS} is wrong at alpha_pattern ({error}). Correct it.") from None
        if self.lora_alpha is None:
            raise ConversionError(f"{LORA_SETTINGS} has no lora_alpha, which sets its strength. {GET_IT_AGAIN}")
        return next(iter(alphas), self.lora_alpha) / (math.sqrt(rank) if self.use_rslora else rank)


@dataclass(frozen=True)
class BaseModel:
    """What a LoRA's conversion needs to know of its model."""

    architecture: str
    layers: int
    heads: int
    key_heads: int


class _Metadata:
    def add_to(self, writer: gguf.GGUFWriter) -> None:
        writer.add_type("adapter")
        writer.add_string("adapter.type", "lora")
        writer.add_float32("adapter.lora.alpha", 0)  # each matrix has its own scale, and carries it


def read_lora(folder: Path, base: BaseModel) -> Model:
    config = read_json(folder / LORA_SETTINGS, _Config)
    _require_plain(config)
    if base.architecture not in _ARCHITECTURES:
        raise ConversionError(f"a LoRA for the architecture {base.architecture} cannot be converted. {_CONVERT_IT}")
    if not (folder / LORA_WEIGHTS).is_file():
        raise ConversionError(f"{LORA_WEIGHTS} is missing, and PyTorch's own files are not read. Save it as that.")
    architecture = next(each for each, name in gguf.MODEL_ARCH_NAMES.items() if name == base.architecture)
    names = gguf.get_tensor_name_map(architecture, base.layers)
    tensors = []
    for (module, is_table), (down, up) in _pairs_in(find_tensors(folder, folder / LORA_WEIGHTS)).items():
        name = names.get_name(module) or names.get_name(module.removeprefix("transformer."))
        if not name:
            raise ConversionError(
                f"it was made for another model, since this one has no {module}. "
                f"Use it with {config.base_model_name_or_path}."
            )
        heads = {"attn_q": base.heads, "attn_k": base.key_heads}.get(name.rpartition(".")[2], 0)
        heads = heads if base.architecture in _PAIRING_ROWS else 0
        if heads and up.shape[0] % (2 * heads):
            raise ConversionError(
                f"it was made for another model, with other heads. Use it with {config.base_model_name_or_path}."
            )
        scale = config.scale_for(module, rank=down.shape[0])
        down_shape, read_down = (down.shape[::-1], partial(_transposed, down)) if is_table else (down.shape, down.read)
        tensors.append(Tensor(f"{name}.weight.lora_a", down_shape, read_down))
        tensors.append(Tensor(f"{name}.weight.lora_b", up.shape, partial(_scaled, up, scale, heads)))
    return Model(base.architecture, [_Metadata()], tensors)


def _require_plain(config: _Config) -> None:
    start = str(config.init_lora_weights).lower()
    variants = {
        config.peft_type: config.peft_type.upper() != "LORA",
        "DoRA": config.use_dora,
        f"a LoRA that changes its model's weights (init_lora_weights: {start})": start.startswith(_CHANGING_THE_MODEL),
        "an activated LoRA": config.alora_invocation_tokens,
        "a LoRA that repeats layers": config.layer_replication,
    }
    for name in filter(variants.get, variants):
        raise ConversionError(f"it is {name}, and only a plain LoRA can be applied. {_MERGE_IT}")


def _pairs_in(stored: dict[str, StoredTensor]) -> dict[tuple[str, bool], tuple[StoredTensor, StoredTensor]]:
    """By module, and whether that is a table of embeddings."""
    halves: dict[tuple[str, bool], dict[str, StoredTensor]] = {}
    for name, tensor in stored.items():
        if name.endswith(".base_layer.weight"):  # the model's own, which PEFT saves beside an adapted table
            continue
        if not (parts := _STORED_NAME.fullmatch(name)) or len(tensor.shape) != 2:
            raise ConversionError(f"it also holds {name}, which is no part of a plain LoRA. {_MERGE_IT}")
        halves.setdefault((parts[1], bool(parts[2])), {})[parts[3]] = tensor
    if not halves:
        raise ConversionError(f"{LORA_WEIGHTS} holds no weights. {GET_IT_AGAIN}")
    for (module, _), pair in halves.items():
        if len(pair) < 2 or pair["A"].shape[0] != pair["B"].shape[1] or 0 in pair["A"].shape + pair["B"].shape:
            raise ConversionError(f"the two matrices of {module} do not make a pair. {GET_IT_AGAIN}")
    return {key: (pair["A"], pair["B"]) for key, pair in halves.items()}


def _transposed(source: StoredTensor) -> Iterator[Floats]:
    yield np.ascontiguousarray(np.concatenate(list(source.read())).T)


def _scaled(source: StoredTensor, scale: float, heads: int) -> Iterator[Floats]:
    """With `heads`, in the order in which llama.cpp rotates a head's rows."""
    rows = np.concatenate(list(source.read())) * np.float32(scale)
    yield rows.reshape(heads, 2, -1, rows.shape[1]).swapaxes(1, 2).reshape(rows.shape) if heads else rows
