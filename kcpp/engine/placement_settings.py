"""Which devices hold a model, and in what form its cache is kept."""

import re
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from kcpp._settings import INT32_MAX, Flag, Settings

CacheType = Literal["f32", "f16", "bf16", "f8_e4m3", "q8_0", "q5_1", "q5_0", "q4_1", "q4_0", "iq4_nl"]
Share = Annotated[float, Field(ge=0, le=1e9)]

ALL_LAYERS = 999
MOST_MEBIBYTES = 1 << 30
_NUMBERED_CACHE_TYPES = {"0": "f16", "1": "q8_0", "2": "q4_0", "3": "bf16"}


def listed(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def layer_count(value: Any) -> Any:
    """Takes llama.cpp's words too."""
    return {"all": ALL_LAYERS, "auto": -1}.get(value, value) if isinstance(value, str) else value


def shares(values: Any) -> Any:
    """KoboldCpp separates them by spaces, and llama.cpp by commas or slashes."""
    if not isinstance(values, list):
        return values
    return [share for value in values for share in (re.split("[,/ ]+", value) if isinstance(value, str) else [value])]


def cache_type_name(value: Any) -> Any:
    return _NUMBERED_CACHE_TYPES.get(str(value), value.lower() if isinstance(value, str) else value)


class PlacementSettings(Settings):
    gpu_layers: Annotated[int, Flag("--gpulayers --gpu-layers --n-gpu-layers -ngl", "hardware", bare="1")] = Field(
        -1, ge=-1, le=INT32_MAX
    )
    """Layers to put on a GPU, or `all`. Default: -1, as many as fit."""
    fit_margin: Annotated[int, Flag("--autofitpadding --fit-target -fitt", "hardware", "MIB")] = Field(
        1024, ge=0, le=MOST_MEBIBYTES
    )
    """Memory that fitting leaves free on each GPU. Default: 1024."""
    devices: Annotated[str, Flag("--device -dev", "hardware", "NAMES", joins=True)] = ""
    """The GPUs to use, as --listdevices names them and separated by commas, or `none`. Default: all."""
    split_mode: Annotated[
        Literal["layer", "row", "tensor", "none"], Flag("--splitmode --split-mode -sm", "hardware", "MODE")
    ] = "layer"
    """How several GPUs share the model: layer (the default), row, tensor, or none (only --maingpu is used)."""
    main_gpu: Annotated[int, Flag("--maingpu --main-gpu -mg", "hardware")] = Field(-1, ge=-1, le=INT32_MAX)
    """The GPU, counted from 0, for --splitmode none, or for all but the matrices with --splitmode row."""
    tensor_split: Annotated[
        list[Share], Flag("--tensor_split --tensorsplit --tensor-split -ts", "hardware", "SHARE")
    ] = []  # noqa: RUF012
    """Each GPU's share of the model, such as 3 1. Default: by their free memory."""
    cache_in_ram: Annotated[bool, Flag("--lowvram --no-kv-offload -nkvo", "hardware")] = False
    """Keep the K and V cache in RAM, even for layers on a GPU."""
    tensor_overrides: Annotated[str, Flag("--overridetensors --override-tensor -ot", "memory", "RULES", joins=True)] = (
        ""
    )
    """Put tensors whose names match a regular expression on a device: PATTERN=DEVICE,... such as ffn_up=CPU."""
    cpu_expert_layers: Annotated[
        int, Flag("--moecpu --n-cpu-moe -ncmoe --cpu-moe -cmoe", "memory", bare=str(ALL_LAYERS))
    ] = Field(0, ge=0, le=INT32_MAX)
    """Keep the experts of the first N layers in RAM. With no value, those of all layers."""
    cpu_expert_parts: Annotated[Literal["all", "down", "upgate"], Flag("--moecpuparts", "memory", "PARTS")] = "all"
    """Which of their matrices --moecpu keeps there: all (the default), down, or upgate (up and gate)."""
    cache_type: Annotated[CacheType, Flag("--quantkv", "memory", "TYPE")] = "f16"
    """The type of the K and V cache: f16 (the default), f32, bf16, f8_e4m3, q8_0, q5_1, q5_0, q4_1, q4_0 or iq4_nl."""
    key_cache_type: Annotated[CacheType | None, Flag("--cachetypek --cache-type-k -ctk", "memory", "TYPE")] = None
    """The type of the K cache alone."""
    value_cache_type: Annotated[CacheType | None, Flag("--cachetypev --cache-type-v -ctv", "memory", "TYPE")] = None
    """The type of the V cache alone."""

    _layer_count = field_validator("gpu_layers", mode="before")(layer_count)
    _shares = field_validator("tensor_split", mode="before")(shares)
    _cache_types = field_validator("cache_type", "key_cache_type", "value_cache_type", mode="before")(cache_type_name)

    @property
    def tensor_rules(self) -> list[str]:
        """A comma ends a rule only after its device, since a pattern may hold one too."""
        return [rule.strip(" ,") for rule in re.findall(r".*?=[\w .:\[\]-]*(?:,|$)|.+", self.tensor_overrides)]
