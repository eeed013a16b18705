"""Fields that clients send and kcpp cannot honour. Each is accepted at the values that turn it off."""

from collections.abc import Mapping
from typing import Any

from kcpp._errors import RequestError

_ZERO = (0,)
_ONE = (1,)
_EMPTY: tuple[Any, ...] = ("", [], {})

OFF_VALUES: dict[str, tuple[Any, ...]] = {
    **dict.fromkeys(["top_a", "nsigma", "mirostat", "mirostat_mode", "dry_multiplier", "xtc_probability"], _ZERO),
    **dict.fromkeys(["dynatemp_range", "smoothing_factor", "min_tokens", "top_logprobs", "n_probs"], _ZERO),
    **dict.fromkeys(["logprobs", "echo", "bypass_eos", "render_special"], (False,)),
    **dict.fromkeys(["typical", "typical_p", "tfs", "tfs_z", "guidance_scale", "n", "best_of"], _ONE),
    **dict.fromkeys(["top_n_sigma", "adaptive_target"], (0, -1)),
    **dict.fromkeys(["logit_bias", "custom_token_bans", "banned_tokens", "banned_strings", "suffix"], _EMPTY),
    **dict.fromkeys(["grammar", "json_schema", "images", "audio", "tools", "functions"], _EMPTY),
    **dict.fromkeys(["reasoning_effort", "chat_template_kwargs", "adapter"], _EMPTY),
    "min_keep": (0, 1),
    "tool_choice": ("auto", "none"),
    "response_format": ({}, {"type": "text"}),
}

# The repetition penalty, top-k, top-p with min-p, and temperature. The other stages are off, so may stand anywhere.
_STAGE_ORDER = [6, 0, 2, 5]


def refuse_unsupported(fields: Mapping[str, Any]) -> None:
    for name, off_values in OFF_VALUES.items():
        if fields.get(name) is not None and fields[name] not in off_values:
            raise RequestError("is not supported by this version of kcpp; leave it out or turn it off", name)
    order = fields.get("sampler_order") or _STAGE_ORDER
    if not isinstance(order, list) or [stage for stage in order if stage in _STAGE_ORDER] != _STAGE_ORDER:
        raise RequestError("is not supported by this version of kcpp, except as [6, 0, 1, 3, 4, 2, 5]", "sampler_order")
