"""Describes the sampler's controls. Types, ranges and help come from the settings' declaration; only looks are here."""

import re

from aiohttp import web

from kcpp.engine.generation_settings import GenerationSettings
from kcpp.server.instruct import FORMAT_NAMES, template_of
from kcpp.server.state import STATE, Served
from kcpp.server.stories._http import answer
from kcpp.server.stories._workspace import WORKSPACE
from kcpp.stories.reading import Json

routes = web.RouteTableDef()

# A label, and for a slider its useful range and step.
_GROUPS: dict[str, dict[str, tuple[str] | tuple[str, float, float, float]]] = {
    "Reply": {
        "max_length": ("Longest reply",),
        "min_tokens": ("Shortest reply",),
        "max_context_length": ("Context",),
        "stop_sequence": ("Stop at",),
        "ban_eos_token": ("Never end",),
        "sampler_seed": ("Seed",),
    },
    "Sampling": {
        "temperature": ("Temperature", 0, 2, 0.05),
        "min_p": ("Min-p", 0, 0.5, 0.01),
        "top_p": ("Top-p", 0, 1, 0.01),
        "top_k": ("Top-k", 0, 300, 1),
        "top_a": ("Top-a", 0, 1, 0.01),
        "tfs": ("Tail-free", 0, 1, 0.01),
        "typical": ("Typical", 0, 1, 0.01),
        "nsigma": ("Top-n-sigma", 0, 4, 0.05),
        "sampler_order": ("Order",),
    },
    "Repetition": {
        "rep_pen": ("Repetition penalty", 1, 1.5, 0.01),
        "rep_pen_range": ("Penalty range", 0, 4096, 16),
        "rep_pen_slope": ("Penalty slope", 0, 1, 0.05),
        "presence_penalty": ("Presence penalty", -2, 2, 0.05),
        "frequency_penalty": ("Frequency penalty", -2, 2, 0.05),
        "dry_multiplier": ("DRY strength", 0, 3, 0.05),
        "dry_base": ("DRY base", 1, 4, 0.05),
        "dry_allowed_length": ("DRY allowed length", 1, 20, 1),
        "dry_penalty_last_n": ("DRY range", 0, 8192, 64),
        "dry_sequence_breakers": ("DRY breakers",),
    },
    "Variety": {
        "xtc_probability": ("XTC probability", 0, 1, 0.01),
        "xtc_threshold": ("XTC threshold", 0, 0.5, 0.01),
        "dynatemp_range": ("Dynamic temperature", 0, 2, 0.05),
        "dynatemp_exponent": ("Dynamic exponent", 0, 4, 0.05),
        "smoothing_factor": ("Smoothing", 0, 2, 0.01),
        "smoothing_curve": ("Smoothing curve", 1, 4, 0.05),
        "adaptive_target": ("Adaptive-p target", -1, 1, 0.01),
        "adaptive_decay": ("Adaptive-p decay", 0, 0.99, 0.01),
        "mirostat": ("Mirostat", 0, 2, 1),
        "mirostat_tau": ("Mirostat target", 0, 10, 0.1),
        "mirostat_eta": ("Mirostat rate", 0, 1, 0.01),
    },
    "Steering": {
        "ban_cliches": ("Ban clichés",),
        "reasoning_budget": ("Thinking budget",),
        "negative_prompt": ("Negative prompt",),
        "guidance_scale": ("Guidance", 0, 4, 0.05),
        "logit_bias": ("Logit bias",),
        "grammar": ("Grammar",),
        "exact_cache": ("Exact cache only",),
    },
}
_LABELS = {name: looks[0] for members in _GROUPS.values() for name, looks in members.items()}
# Where the declaration speaks to a caller of the API.
_OWN_HELP = {
    "rep_pen": "Makes recent tokens less likely. 1 is off, and 1.05 to 1.15 is usual.",
    "max_context_length": "Shows the model fewer tokens than the server allows, and at least 16. 0 is the server's.",
    "ban_eos_token": "The model cannot end its turn, and writes until the longest reply.",
}
_BASIC = ("max_length", "temperature", "min_p", "rep_pen")
_TYPES: dict[object, str] = {float: "number", int: "integer", bool: "boolean", str: "text", list[str]: "texts"}
_THINKING = re.compile(r"enable_thinking|<think>|\[THINK\]|reasoning_(content|effort)")


@routes.get("/app/controls")
async def controls(request: web.Request) -> web.Response:
    served = request.app[STATE].current
    defaults = _defaults_of(served)
    groups = [
        {"name": group, "controls": [_control(name, defaults[name], *looks) for name, looks in members.items()]}
        for group, members in _GROUPS.items()
    ]
    model = served and {
        "name": served.name,
        "can_think": bool(_THINKING.search(template_of(served))),
        "images": served.info.vision,
        "audio": served.info.audio,
    }
    troubles = list(filter(None, [request.app[STATE].keeper.trouble, *request.app[WORKSPACE].caretaker.troubles]))
    return answer({"groups": groups, "templates": FORMAT_NAMES, "model": model, "troubles": troubles})


def _defaults_of(served: Served | None) -> Json:
    settings = served.defaults.settings if served else GenerationSettings()
    if served and "max_length" not in settings.model_fields_set:
        settings = settings.model_copy(update={"max_length": served.info.context_size})
    return settings.model_dump(mode="json", exclude={"banned_tokens"})


def _control(name: str, default: object, label: str, *slider: float) -> Json:
    field = GenerationSettings.model_fields[name]
    help_text = re.sub(r"`(\w+)`", lambda named: _LABELS.get(named[1], named[1]), field.description or "")
    help_text = _OWN_HELP.get(name, help_text)
    control: Json = {"name": name, "label": label, "help": help_text, "default": default, "basic": name in _BASIC}
    control["type"] = _TYPES.get(field.annotation, "json")
    for marker in field.metadata:
        for key, bound in (("min", "ge"), ("min", "gt"), ("max", "le")):
            control |= {key: getattr(marker, bound)} if hasattr(marker, bound) else {}
    return control | ({"slider": dict(zip(("min", "max", "step"), slider, strict=True))} if slider else {})
