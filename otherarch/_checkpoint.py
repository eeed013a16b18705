"""A Hugging Face model folder: picks its architecture and joins settings, vocabulary and weights."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Protocol

from pydantic import Field

from otherarch._errors import GET_A_GGUF, ConversionError
from otherarch._llama import Llama
from otherarch._model import Metadata, Model, Tensor
from otherarch._safetensors import StoredTensor, find_tensors
from otherarch._settings import Settings, read_json
from otherarch._vocabulary import Vocabulary, read_vocabulary


class Architecture(Metadata, Protocol):
    gguf_name: str
    vocabulary_size: int

    def tensors(self, stored: Mapping[str, StoredTensor]) -> list[Tensor]: ...


# By the class name in config.json; each is built from that file's path.
_ARCHITECTURES: dict[str, Callable[[Path], Architecture]] = {"LlamaForCausalLM": Llama, "LLaMAForCausalLM": Llama}
_CLASS_OF_MODEL_TYPE = {"llama": "LlamaForCausalLM"}


class _Identity(Settings):
    architectures: list[str] = Field(default_factory=list)
    model_type: str = "not stated in config.json"
    quantization_config: dict[str, Any] | None = None


def read_settings(folder: Path) -> tuple[Architecture, Vocabulary]:
    config_path = folder / "config.json"
    identity = read_json(config_path, _Identity)
    name = next(iter(identity.architectures), _CLASS_OF_MODEL_TYPE.get(identity.model_type, identity.model_type))
    if name not in _ARCHITECTURES:
        raise ConversionError(f"its architecture is {name}, and only Llama can be converted. {GET_A_GGUF}")
    if identity.quantization_config:
        method = identity.quantization_config.get("quant_method", "an unnamed method")
        raise ConversionError(f"its weights are already quantized, with {method}. {GET_A_GGUF}")
    architecture = _ARCHITECTURES[name](config_path)
    return architecture, read_vocabulary(folder, architecture.vocabulary_size)


def read_checkpoint(folder: Path) -> Model:
    architecture, vocabulary = read_settings(folder)
    return Model(architecture.gguf_name, [architecture, vocabulary], architecture.tensors(find_tensors(folder)))
