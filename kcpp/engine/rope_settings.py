"""Rotary positions, for more context than a model was trained on."""

from typing import Annotated, Literal

from pydantic import Field

from kcpp._errors import RequestError
from kcpp._settings import INT32_MAX, Flag, Settings

_GROUP = "positions"
_LARGEST = 1e30  # within a 32-bit float


class RopeSettings(Settings):
    rope_config: Annotated[
        list[Annotated[float, Field(ge=0, le=_LARGEST)]], Flag("--ropeconfig --rope", _GROUP, "X")
    ] = Field([0.0, 10000.0], min_length=1, max_length=2)
    """The RoPE frequency scale and, if a second value is given, its base. A scale of 0 leaves both automatic."""
    native_context: Annotated[int, Flag("--overridenativecontext", _GROUP)] = Field(0, ge=0, le=INT32_MAX)
    """Stretch RoPE as if the model had been trained on N tokens, whatever base and scale are given."""
    rope_freq_base: Annotated[float, Flag("--ropebase --rope-freq-base", _GROUP, "X")] = Field(0, ge=0, le=_LARGEST)
    """The base alone."""
    rope_freq_scale: Annotated[float, Flag("--ropefreqscale --rope-freq-scale", _GROUP, "X")] = Field(
        0, ge=0, le=_LARGEST
    )
    """The frequency scale alone: 0.25 stretches the context four times."""
    rope_stretch: Annotated[float, Flag("--ropescale --rope-scale", _GROUP, "X")] = Field(0, ge=0, le=1e6)
    """Its inverse: 4 stretches the context four times."""
    rope_scaling: Annotated[
        Literal["auto", "none", "linear", "yarn"], Flag("--ropescaling --rope-scaling", _GROUP, "KIND")
    ] = "auto"
    """How the scale is applied: none, linear or yarn. Default: as the model says."""
    yarn_original_context: Annotated[int, Flag("--yarnorigctx --yarn-orig-ctx", _GROUP)] = Field(0, ge=0, le=INT32_MAX)
    """The context that YaRN stretches. This and the next four are the model's own unless given."""
    yarn_extrapolation: Annotated[float, Flag("--yarnextfactor --yarn-ext-factor", _GROUP, "X")] = Field(
        -1, ge=-1, le=_LARGEST
    )
    """YaRN's share of extrapolation. 0 is plain interpolation."""
    yarn_attention: Annotated[float, Flag("--yarnattnfactor --yarn-attn-factor", _GROUP, "X")] = Field(
        -1, ge=-1, le=_LARGEST
    )
    """A factor on queries and keys. It counts only where the share of extrapolation is 0."""
    yarn_beta_fast: Annotated[float, Flag("--yarnbetafast --yarn-beta-fast", _GROUP, "X")] = Field(
        -1, ge=-1, le=_LARGEST
    )
    """Dimensions that turn more often than this in the original context are not stretched."""
    yarn_beta_slow: Annotated[float, Flag("--yarnbetaslow --yarn-beta-slow", _GROUP, "X")] = Field(
        -1, ge=-1, le=_LARGEST
    )
    """Those that turn less often than this are stretched in full."""

    def chosen_scale_and_base(self) -> tuple[float, float]:
        """0 is automatic. Raises RequestError if two flags give the scale."""
        if self.rope_freq_scale and self.rope_stretch:
            raise RequestError("cannot be combined with --ropefreqscale", "rope_stretch")
        scale, base, *_ = (*self.rope_config, 0) if self.rope_config[0] else (0, 0)
        return self.rope_freq_scale or (
            1 / self.rope_stretch if self.rope_stretch else scale
        ), self.rope_freq_base or base
