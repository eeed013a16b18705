"""Rotary position settings: from either spelling in config.json to what llama.cpp needs to rotate alike."""

import math
from dataclasses import dataclass

import gguf
import numpy as np
from pydantic import AliasChoices, Field, PositiveFloat

from otherarch._errors import GET_A_GGUF, ConversionError
from otherarch._model import Floats
from otherarch._settings import Positions, Settings

_YARN_BETAS = (32.0, 1.0)  # fixed in llama.cpp for this architecture


class RopeParameters(Settings):
    rope_type: str = Field("default", validation_alias=AliasChoices("rope_type", "type"))
    rope_theta: PositiveFloat | None = None
    partial_rotary_factor: float = 1.0
    factor: PositiveFloat | None = None
    original_max_position_embeddings: Positions | None = None
    low_freq_factor: PositiveFloat | None = None
    high_freq_factor: PositiveFloat | None = None
    attention_factor: PositiveFloat | None = None
    mscale: float = 0.0
    mscale_all_dim: float = 0.0
    beta_fast: float = _YARN_BETAS[0]
    beta_slow: float = _YARN_BETAS[1]
    truncate: bool = True


class RopeConfig(Settings):
    """transformers 4 writes rope_theta beside rope_scaling; version 5 writes all of it in rope_parameters."""

    max_position_embeddings: Positions = 2048
    rope_theta: PositiveFloat = 10000.0
    partial_rotary_factor: float = 1.0
    rope_scaling: RopeParameters | None = None
    rope_parameters: RopeParameters = RopeParameters()


@dataclass(frozen=True)
class Rope:
    dimensions: int
    base: float
    scaling: gguf.RopeScalingType | None = None
    factor: float = 1.0
    original_context: int | None = None
    attention_factor: float = 1.0
    frequency_divisors: Floats | None = None

    def add_to(self, writer: gguf.GGUFWriter) -> None:
        writer.add_rope_dimension_count(self.dimensions)
        writer.add_rope_freq_base(self.base)
        if self.scaling is not None:
            writer.add_rope_scaling_type(self.scaling)
            writer.add_rope_scaling_factor(self.factor)
        if self.original_context is not None:
            writer.add_rope_scaling_orig_ctx_len(self.original_context)
        if self.attention_factor != 1.0:
            writer.add_rope_scaling_attn_factors(self.attention_factor)


def read_rope(config: RopeConfig, head_size: int) -> Rope:
    # Model cards tell people to add rope_scaling by hand, so it wins over what was saved.
    given = config.rope_scaling or config.rope_parameters
    base = given.rope_theta or config.rope_parameters.rope_theta or config.rope_theta
    original_context = given.original_max_position_embeddings or config.max_position_embeddings
    if given.partial_rotary_factor != 1.0 or config.partial_rotary_factor != 1.0:
        raise _unsupported("a partial_rotary_factor")

    match given.rope_type:
        case "default":
            return Rope(head_size, base)
        case "linear":
            return Rope(head_size, base, gguf.RopeScalingType.LINEAR, _required(given.factor, "factor"))
        case "llama3":
            return Rope(head_size, base, frequency_divisors=_llama3_divisors(given, head_size, base, original_context))
        case "yarn":
            if (given.beta_fast, given.beta_slow) != _YARN_BETAS or not given.truncate:
                raise _unsupported("YaRN with its own beta_fast, beta_slow or truncate")
            factor = _required(given.factor, "factor")
            attention = _yarn_attention_factor(given, factor)
            return Rope(head_size, base, gguf.RopeScalingType.YARN, factor, original_context, attention)
        case other:
            raise _unsupported(f"RoPE scaling of type {other!r}")


def _llama3_divisors(given: RopeParameters, head_size: int, base: float, original_context: int) -> Floats:
    """Fast frequencies stay, slow ones are divided by the factor, and those between are blended."""
    factor = _required(given.factor, "factor")
    low = _required(given.low_freq_factor, "low_freq_factor")
    high = _required(given.high_freq_factor, "high_freq_factor")
    turns_in_context = original_context * base ** -(np.arange(0, head_size, 2) / head_size) / math.tau
    kept = np.interp(turns_in_context, [low, high], [0.0, 1.0])
    return np.asarray(1 / (kept + (1 - kept) / factor), np.float32)


def _yarn_attention_factor(given: RopeParameters, factor: float) -> float:
    """The model's magnitude correction, relative to the standard one that llama.cpp always applies."""

    def magnitude(weight: float) -> float:
        return 1 + 0.1 * weight * math.log(max(factor, 1.0))

    if given.attention_factor is not None:
        return given.attention_factor / magnitude(1)
    if given.mscale and given.mscale_all_dim:
        return magnitude(given.mscale) / magnitude(given.mscale_all_dim) / magnitude(1)
    return 1.0


def _required(value: float | None, key: str) -> float:
    if value is None:
        raise ConversionError(f"the RoPE scaling in config.json has no {key}. Add it, or download the file again.")
    return value


def _unsupported(what: str) -> ConversionError:
    return ConversionError(f"config.json asks for {what}, which this converter cannot express. {GET_A_GGUF}")
