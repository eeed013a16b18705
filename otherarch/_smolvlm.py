"""SmolVLM and Idefics 3: a Llama, and a SigLIP image encoder that becomes its projector."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import gguf
from gguf import GGMLQuantizationType as TensorType
from pydantic import Field, PositiveFloat

from otherarch._errors import GET_A_GGUF, ConversionError
from otherarch._llama import Llama, LlamaConfig
from otherarch._model import Model, Tensor
from otherarch._settings import Layers, Settings, Size, read_json, read_optional_json
from otherarch._weights import Weights

_ENCODER = "model.vision_model."
_CHANNELS = 3


class _TextConfig(LlamaConfig):
    """These files leave out what is the default in transformers."""

    hidden_size: Size = 4096
    intermediate_size: Size = 11008
    num_hidden_layers: Layers = 32
    num_attention_heads: Size = 32
    model_type: str = "llama"


class _VisionConfig(Settings):
    hidden_size: Size = 1152
    intermediate_size: Size = 3072
    num_hidden_layers: Layers = 12
    num_attention_heads: Size = 16
    image_size: Size = 224
    patch_size: Size = 32
    layer_norm_eps: PositiveFloat = 1e-6
    hidden_act: str = "gelu_pytorch_tanh"


class _Config(Settings):
    text_config: _TextConfig
    vision_config: _VisionConfig = _VisionConfig()
    scale_factor: Size = 2


class _Size(Settings):
    longest_edge: Size


class _Preprocessor(Settings):
    size: _Size
    do_image_splitting: bool = True
    image_mean: Annotated[list[float], Field(min_length=_CHANNELS, max_length=_CHANNELS)] = Field([0.5] * _CHANNELS)
    image_std: Annotated[list[PositiveFloat], Field(min_length=_CHANNELS, max_length=_CHANNELS)] = Field(
        [0.5] * _CHANNELS
    )


class _ProcessorTemplate(Settings):
    chat_template: str = ""


class SmolVlm(Llama):
    def __init__(self, folder: Path) -> None:
        config = read_json(folder / "config.json", _Config)
        if (kind := config.text_config.model_type) != "llama":
            raise ConversionError(f"its text model is {kind}, and only Llama can be converted here. {GET_A_GGUF}")
        super().__init__(folder, config.text_config, prefix="model.text_model.")
        if template := read_optional_json(folder / "chat_template.json", _ProcessorTemplate).chat_template:
            self.vocabulary = replace(self.vocabulary, chat_template=self.vocabulary.chat_template or template)
        self._encoder = _Encoder(config, read_json(folder / "preprocessor_config.json", _Preprocessor))

    def projector(self, weights: Weights) -> Model:
        return Model("clip", [self._encoder], list(self._encoder.tensors(weights)))


class _Encoder:
    def __init__(self, config: _Config, preprocessor: _Preprocessor) -> None:
        self._vision = vision = config.vision_config
        self._scale = config.scale_factor
        self._text_width = config.text_config.hidden_size
        self._preprocessor = preprocessor
        if vision.hidden_act != "gelu_pytorch_tanh":
            raise ConversionError(f"its image encoder has hidden_act {vision.hidden_act!r}, not GELU. {GET_A_GGUF}")

    def add_to(self, writer: gguf.GGUFWriter) -> None:
        vision, preprocessor = self._vision, self._preprocessor
        writer.add_type(gguf.GGUFType.MMPROJ)
        writer.add_clip_has_vision_encoder(True)
        writer.add_clip_projector_type(gguf.VisionProjectorType.IDEFICS3)
        writer.add_vision_projection_dim(self._text_width)
        writer.add_vision_image_size(vision.image_size)
        writer.add_vision_patch_size(vision.patch_size)
        writer.add_vision_embedding_length(vision.hidden_size)
        writer.add_vision_feed_forward_length(vision.intermediate_size)
        writer.add_vision_block_count(vision.num_hidden_layers)
        writer.add_vision_head_count(vision.num_attention_heads)
        writer.add_vision_attention_layernorm_eps(vision.layer_norm_eps)
        writer.add_vision_projector_scale_factor(self._scale)
        writer.add_vision_use_gelu(True)
        writer.add_vision_image_mean(preprocessor.image_mean)
        writer.add_vision_image_std(preprocessor.image_std)
        longest_edge = preprocessor.size.longest_edge if preprocessor.do_image_splitting else vision.image_size
        writer.add_uint32("clip.vision.preproc_image_size", longest_edge)

    def tensors(self, weights: Weights) -> Iterator[Tensor]:
        vision = self._vision
        width, inner, patch = vision.hidden_size, vision.intermediate_size, vision.patch_size

        def with_bias(stored: str, name: str, shape: tuple[int, ...]) -> list[Tensor]:
            return [
                weights.renamed(f"{_ENCODER}{stored}.weight", f"v.{name}.weight", shape),
                weights.renamed(f"{_ENCODER}{stored}.bias", f"v.{name}.bias", shape[:1]),
            ]

        places = (vision.image_size // patch) ** 2
        for tensor in (
            *with_bias("embeddings.patch_embedding", "patch_embd", (width, _CHANNELS, patch, patch)),
            weights.renamed(
                f"{_ENCODER}embeddings.position_embedding.weight", "v.position_embd.weight", (places, width)
            ),
        ):
            yield replace(tensor, required_type=TensorType.F32)
        for layer in range(vision.num_hidden_layers):
            for stored, name, shape in (
                ("layer_norm1", "ln1", (width,)),
                ("self_attn.q_proj", "attn_q", (width, width)),
                ("self_attn.k_proj", "attn_k", (width, width)),
                ("self_attn.v_proj", "attn_v", (width, width)),
                ("self_attn.out_proj", "attn_out", (width, width)),
                ("layer_norm2", "ln2", (width,)),
                ("mlp.fc1", "ffn_up", (inner, width)),
                ("mlp.fc2", "ffn_down", (width, inner)),
            ):
                yield from with_bias(f"encoder.layers.{layer}.{stored}", f"blk.{layer}.{name}", shape)
        yield from with_bias("post_layernorm", "post_ln", (width,))
        yield weights.renamed(
            "model.connector.modality_projection.proj.weight",
            "mm.model.fc.weight",
            (self._text_width, width * self._scale**2),
        )
