"""A Hugging Face model folder: picks its architecture and joins settings, vocabulary and weights."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field

from otherarch._architecture import Architecture
from otherarch._bert import Bert
from otherarch._errors import GET_A_GGUF, ConversionError
from otherarch._gpt2 import Gpt2
from otherarch._llama import Llama
from otherarch._model import Model
from otherarch._qwen import Qwen2, Qwen3
from otherarch._safetensors import find_tensors
from otherarch._settings import Settings, read_json
from otherarch._smolvlm import SmolVlm
from otherarch._weights import Weights


class _Family(NamedTuple):
    title: str
    model_type: str
    classes: tuple[str, ...]  # as "architectures" in config.json has them
    read: Callable[[Path], Architecture]


_FAMILIES = [
    _Family("Llama", "llama", ("LlamaForCausalLM", "LLaMAForCausalLM"), Llama),
    _Family("Mistral", "mistral", ("MistralForCausalLM",), Llama),
    _Family("Qwen 2", "qwen2", ("Qwen2ForCausalLM",), Qwen2),
    _Family("Qwen 3", "qwen3", ("Qwen3ForCausalLM",), Qwen3),
    _Family("SmolVLM", "idefics3", ("Idefics3ForConditionalGeneration", "SmolVLMForConditionalGeneration"), SmolVlm),
    _Family("GPT-2", "gpt2", ("GPT2LMHeadModel",), Gpt2),
    _Family(
        "BERT", "bert", ("BertModel", "BertForMaskedLM", "BertForPreTraining", "BertForSequenceClassification"), Bert
    ),
]


class _Identity(Settings):
    architectures: list[str] = Field(default_factory=list)
    model_type: str = "not stated in config.json"
    quantization_config: dict[str, Any] | None = None


def read_settings(folder: Path) -> Architecture:
    identity = read_json(folder / "config.json", _Identity)
    family = _family_of(identity)
    if identity.quantization_config:
        method = identity.quantization_config.get("quant_method", "an unnamed method")
        raise ConversionError(f"its weights are already quantized, with {method}. {GET_A_GGUF}")
    return family.read(folder)


def _family_of(identity: _Identity) -> _Family:
    name = next(iter(identity.architectures), identity.model_type)
    for family in _FAMILIES:
        if name in (family.model_type, *family.classes):
            return family
    titles = ", ".join(dict.fromkeys(family.title for family in _FAMILIES))
    raise ConversionError(f"its architecture is {name}, and only these can be converted: {titles}. {GET_A_GGUF}")


def read_checkpoint(folder: Path) -> Model:
    architecture = read_settings(folder)
    weights = Weights(find_tensors(folder))
    model = Model(
        architecture.gguf_name, [architecture], architecture.tensors(weights), architecture.projector(weights)
    )
    weights.check_all_taken()
    return model
