"""How tokens are guessed ahead."""

from typing import Annotated

from pydantic import Field, field_validator

from kcpp._settings import INT32_MAX, Flag, Settings
from kcpp.engine.placement_settings import CacheType, PlacementSettings, Share, cache_type_name, layer_count, shares

_GROUP = "drafting"


class DraftSettings(Settings):
    no_draft: Annotated[bool, Flag("--nodraft", _GROUP)] = False
    """Write one token a step: guess none ahead, from any source."""
    draft_amount: Annotated[int, Flag("--draftamount --draft-max --draft-n", _GROUP)] = Field(32, ge=0, le=INT32_MAX)
    """The most tokens in one draft, of which 63 can be used. Each step's length is chosen by itself. Default: 32."""
    draft_model: Annotated[str, Flag("--draftmodel --model-draft -md", _GROUP, "MODEL")] = ""
    """A smaller model with the same vocabulary, or an MTP, EAGLE-3 or DFlash drafter. Named as for --model."""
    no_mtp: Annotated[bool, Flag("--nomtp", _GROUP)] = False
    """Do not load the model's own multi-token prediction layers."""
    draft_gpu_layers: Annotated[int, Flag("--draftgpulayers --gpu-layers-draft --n-gpu-layers-draft -ngld", _GROUP)] = (
        Field(-1, ge=-1, le=INT32_MAX)
    )
    """The draft model's layers on a GPU, or `all`. Default: -1, as many as fit."""
    draft_tensor_split: Annotated[list[Share], Flag("--draftgpusplit", _GROUP, "SHARE")] = []  # noqa: RUF012
    """Each GPU's share of the draft model."""
    draft_devices: Annotated[str, Flag("--draftdevice --device-draft -devd", _GROUP, "NAMES", joins=True)] = ""
    """The GPUs for the draft model. Default: those of --device."""
    draft_key_cache_type: Annotated[CacheType, Flag("--draftcachetypek --cache-type-k-draft -ctkd", _GROUP, "TYPE")] = (
        "f16"
    )
    """The type of the draft model's K cache."""
    draft_value_cache_type: Annotated[
        CacheType, Flag("--draftcachetypev --cache-type-v-draft -ctvd", _GROUP, "TYPE")
    ] = "f16"
    """The type of its V cache."""

    _draft_layer_count = field_validator("draft_gpu_layers", mode="before")(layer_count)
    _draft_shares = field_validator("draft_tensor_split", mode="before")(shares)
    _draft_cache_types = field_validator("draft_key_cache_type", "draft_value_cache_type", mode="before")(
        cache_type_name
    )

    def draft_placement(self, main: PlacementSettings) -> PlacementSettings:
        """A model that is kept off the GPU has its draft model there only if that is asked for."""
        follows_to_cpu = self.draft_gpu_layers < 0 and main.gpu_layers == 0
        return PlacementSettings(
            gpu_layers=0 if follows_to_cpu else self.draft_gpu_layers,
            devices=self.draft_devices or main.devices,
            tensor_split=self.draft_tensor_split,
            fit_margin=main.fit_margin,
            key_cache_type=self.draft_key_cache_type,
            value_cache_type=self.draft_value_cache_type,
        )
