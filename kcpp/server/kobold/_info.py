"""What Kobold's clients ask about the server and its model."""

import time
from typing import Any

from aiohttp import web

import kcpp
from kcpp.engine.generation_settings import GenerationSettings
from kcpp.engine.values import Finished, FinishReason, Usage
from kcpp.server.access import has_key
from kcpp.server.described import described
from kcpp.server.instruct import template_of
from kcpp.server.kobold._flags import SharingFlags
from kcpp.server.state import STATE

routes = web.RouteTableDef()

_GROUP = "Kobold: information"
# Clients turn features on by these numbers, so they are the levels whose shapes we follow, not our own version.
_KOBOLDCPP_LEVEL = "1.115"
_KOBOLDAI_LEVEL = "1.2.5"
_SOFTWARE = {"name": "kcpp", "version": kcpp.__version__}
_IDENTITY = {"result": "KoboldCpp", "version": _KOBOLDCPP_LEVEL, "software": _SOFTWARE}
_FEATURES_OFF = ("txt2img", "transcribe", "websearch", "tts", "music", "mcp")
_STOP_REASONS = {FinishReason.END_TOKEN: 1, FinishReason.STOP_STRING: 2, FinishReason.ERROR: -2}
_NOTHING_GENERATED = -1


def _context_size(request: web.Request) -> int:
    served = request.app[STATE].current
    return served.info.context_size if served else 0


def _modalities(request: web.Request) -> dict[str, bool]:
    served = request.app[STATE].current
    return {"vision": bool(served and served.info.vision), "audio": bool(served and served.info.audio)}


@routes.get("/api/v1/model")
@described(_GROUP, gives={"result": "koboldcpp/SmolLM2-360M-Instruct"})
async def model(request: web.Request) -> web.Response:
    """The model's name; `inactive` with none, and `koboldcpp/protected-model` for a caller without the password."""
    return web.json_response(
        {"result": request.app[STATE].model_id if has_key(request) else "koboldcpp/protected-model"}
    )


@routes.get("/api/extra/version")
@described(_GROUP, gives=_IDENTITY | {"llm": True, "protected": False, "admin": 0, "websearch": False})
async def version(request: web.Request) -> web.Response:
    """The KoboldCpp version that clients should assume, kcpp's own under `software`, and which features are on."""
    state = request.app[STATE]
    sharing = state.flags[SharingFlags]
    return web.json_response(
        _IDENTITY
        | dict.fromkeys(_FEATURES_OFF, False)
        | {"llm": state.current is not None, "jinja": True, "guidance": True}
        | {"savedata": bool(sharing.savedatafile), "multiplayer": sharing.multiplayer}
        | _modalities(request)
        | state.features()
    )


@routes.get("/api/v1/info/version")
@described(_GROUP, gives={"result": _KOBOLDAI_LEVEL})
async def api_level(_request: web.Request) -> web.Response:
    """The version of KoboldAI's API."""
    return web.json_response({"result": _KOBOLDAI_LEVEL})


@routes.get("/api/v1/config/max_length")
@described(_GROUP, gives={"value": 1024})
async def max_length(request: web.Request) -> web.Response:
    """The most tokens that a request without `max_length` gets."""
    served = request.app[STATE].current
    settings = served.defaults.request("", served.defaults.settings).settings if served else GenerationSettings()
    return web.json_response({"value": settings.max_length})


@routes.get("/api/v1/config/max_context_length")
@routes.get("/api/extra/true_max_context_length")
@described(_GROUP, gives={"value": 8192})
async def max_context_length(request: web.Request) -> web.Response:
    """The tokens in one conversation; 0 with no model."""
    return web.json_response({"value": _context_size(request)})


@routes.get("/api/v1/config/soft_prompt")
@described(_GROUP, gives={"value": ""})
async def soft_prompt(_request: web.Request) -> web.Response:
    """Always empty: there are no soft prompts."""
    return web.json_response({"value": ""})


@routes.get("/api/v1/config/soft_prompts_list")
@described(_GROUP, gives={"values": []})
async def soft_prompts(_request: web.Request) -> web.Response:
    """Always empty: there are no soft prompts."""
    return web.json_response({"values": []})


def _last_reply(finished: Finished | None) -> dict[str, Any]:
    usage = finished.usage if finished else Usage()
    return {
        "last_process": 1000 / usage.reading_speed if usage.reading_speed else 0.0,
        "last_eval": 1000 / usage.writing_speed if usage.writing_speed else 0.0,
        "last_process_time": float(usage.prompt_seconds),
        "last_eval_time": float(usage.generation_seconds),
        "last_process_speed": float(usage.reading_speed),
        "last_eval_speed": float(usage.writing_speed),
        "last_token_count": usage.generated_tokens,
        "last_input_count": usage.prompt_tokens,
        "last_seed": finished.seed if finished else -1,
        "last_draft_success": usage.accepted_drafts,
        "last_draft_failed": usage.drafted_tokens - usage.accepted_drafts,
        "stop_reason": _STOP_REASONS.get(finished.reason, 0) if finished else _NOTHING_GENERATED,
    }


@routes.get("/api/extra/perf")
@described(_GROUP, gives={"last_eval_speed": 41.5, "last_token_count": 64, "stop_reason": 1, "queue": 0, "idle": 1})
async def perf(request: web.Request) -> web.Response:
    """Counts and speeds of the reply that ended last, whoever asked for it, and how busy the server is.

    `stop_reason` is 1 for an end token, 2 for a stop string, 0 for a length or an abort, -2 for an error, and -1 before
    the first reply.
    """
    state = request.app[STATE]
    jobs = state.jobs
    return web.json_response(
        _last_reply(state.tally.last_finished)
        | {"total_gens": jobs.total_ended, "total_img_gens": 0, "total_tts_gens": 0, "total_transcribe_gens": 0}
        | {"queue": sum(not job.has_begun for job in jobs.under_way), "idle": int(not jobs.under_way)}
        | {"uptime": time.time() - state.started, "idletime": float(jobs.idle_seconds)}
        | {"hordeexitcounter": -1, "quiet": not (state.current and state.current.defaults.shows_candidates)}
    )


@routes.get("/props")
@described(_GROUP, gives={"chat_template": "{% for message in messages %}...", "n_ctx": 8192, "total_slots": 8})
async def props(request: web.Request) -> web.Response:
    """The chat template, unaltered, and the context size, under llama-server's names."""
    state = request.app[STATE]
    served, context = state.current, {"n_ctx": _context_size(request)}
    return web.json_response(
        {"chat_template": template_of(served) if served else None, "id": 0, "id_task": -1}
        | {"total_slots": served.info.parallel_requests if served else 0, "model_path": state.model_id}
        | {"modalities": _modalities(request), "default_generation_settings": context}
        | context
    )


@routes.get("/ping")
@described(_GROUP, gives={"status": "healthy"})
async def ping(_request: web.Request) -> web.Response:
    """Answers as long as the server runs."""
    return web.json_response({"status": "healthy"})


_SERVICE = {
    "version": "0.2",
    "software": _SOFTWARE | {"repository": "", "homepage": "", "logo": "/icon.svg"},
    "api": {
        "koboldai": {"name": "KoboldAI API", "rel_url": "/api", "documentation": "/api", "version": _KOBOLDAI_LEVEL},
        "openai": {"name": "OpenAI API", "rel_url": "/v1", "documentation": "/api", "version": "1.0.0"},
    },
}


@routes.get("/.well-known/serviceinfo")
@described(_GROUP, gives=_SERVICE)
async def service_info(_request: web.Request) -> web.Response:
    """Which APIs the server speaks, and where."""
    return web.json_response(_SERVICE)
