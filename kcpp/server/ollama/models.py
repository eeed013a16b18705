"""The routes that list and describe models."""

import hashlib
from datetime import UTC, datetime
from typing import Annotated

from aiohttp import web

from kcpp._settings import Aliases, Settings
from kcpp.dialect.pieces import Json
from kcpp.engine.values import ModelInfo
from kcpp.server.bodies import read_body
from kcpp.server.described import described
from kcpp.server.instruct import template_of
from kcpp.server.state import STATE, ServerState

routes = web.RouteTableDef()

# Clients turn features on by this number, so it is the Ollama whose fields we take, not our own version.
OLLAMA_LEVEL = "0.12.11"
_NEVER = "2200-01-01T00:00:00Z"
_THINKING_MARKS = ("think", "reasoning", "<|channel|>analysis")
_LISTING = {"models": [{"name": "koboldcpp/NAME:latest", "model": "koboldcpp/NAME:latest", "size": 270885952}]}


class _ShowFields(Settings):
    model: Annotated[str, Aliases("name")] = ""
    """One of the listed models. Any other name means the present one."""


def tagged(model_id: str) -> str:
    """Clients add this tag to a name without one, and then miss the model in their own list."""
    return f"{model_id}:latest"


async def _names(state: ServerState) -> list[str]:
    return [name for name in await state.model_ids() if state.current or name != state.model_id]


def _started(state: ServerState) -> str:
    return datetime.fromtimestamp(state.started, UTC).isoformat().replace("+00:00", "Z")


def _details(info: ModelInfo | None) -> Json:
    details: Json = {"parent_model": "", "format": "gguf", "family": "", "families": []}
    if not info:
        return details | {"parameter_size": "", "quantization_level": ""}
    size = f"{info.parameters / 1e9:.1f}B" if info.parameters >= 1e9 else f"{info.parameters / 1e6:.2f}M"
    details |= {"family": info.architecture, "families": [info.architecture]}
    return details | {"parameter_size": size, "quantization_level": info.quantization}


def _entry(state: ServerState, name: str) -> Json:
    """Only the present model's facts are known."""
    info = state.current.info if state.current and name == state.model_id else None
    return {
        "name": tagged(name),
        "model": tagged(name),
        "modified_at": _started(state),
        "size": info.weight_bytes if info else 0,
        "digest": hashlib.sha256(name.encode(errors="replace")).hexdigest(),
        "details": _details(info),
    }


@routes.get("/api/tags")
@described("Ollama", gives=_LISTING)
async def tags(request: web.Request) -> web.Response:
    """List the models that a request can name."""
    state = request.app[STATE]
    return web.json_response({"models": [_entry(state, name) for name in await _names(state)]})


@routes.get("/api/ps")
@described("Ollama", gives=_LISTING)
async def running(request: web.Request) -> web.Response:
    """List the model that is loaded."""
    state = request.app[STATE]
    if not state.current or not state.is_loaded:
        return web.json_response({"models": []})
    info = state.current.info
    on_gpu = info.weight_bytes * min(info.gpu_layers, info.layers) // max(info.layers, 1)
    loaded = {"expires_at": _NEVER, "size_vram": on_gpu, "context_length": info.context_size}
    return web.json_response({"models": [_entry(state, state.model_id) | loaded]})


@routes.post("/api/show")
@described(
    "Ollama",
    takes=[_ShowFields],
    example={},
    gives={"capabilities": ["completion", "tools"], "model_info": {"llama.context_length": 8192}},
)
async def show(request: web.Request) -> web.Response:
    """Describe a model. It is not loaded for that, since clients ask about each one in the list."""
    state = request.app[STATE]
    name = _ShowFields.parse(await read_body(request, may_be_empty=True)).model.removesuffix(tagged(""))
    is_another = name != state.model_id and name in await _names(state)
    if not is_another and not state.current:
        raise web.HTTPNotFound(text="No model is loaded")
    capabilities = ["embedding"] if name in state.embedders.by_name else ["completion", "tools"]
    shown = {"license": "", "modelfile": "", "parameters": "", "template": "", "model_info": {}}
    shown |= {"modified_at": _started(state), "capabilities": capabilities, "details": _details(None)}
    if (served := state.current) and not is_another:
        info, template = served.info, template_of(served)
        capabilities += ["thinking"] if any(mark in template for mark in _THINKING_MARKS) else []
        capabilities += ["vision"] * info.vision + ["audio"] * info.audio
        shown |= {"parameters": f"num_ctx {info.context_size}", "template": template, "details": _details(info)}
        shown["model_info"] = {
            "general.architecture": info.architecture,
            "general.basename": served.name,
            "general.parameter_count": info.parameters,
            # Agents size their history by this, so it is what the server holds, not what the model was trained on.
            f"{info.architecture}.context_length": info.context_size,
            f"{info.architecture}.vocab_size": info.vocabulary_size,
        }
    return web.json_response(shown)


@routes.get("/api/version")
@described("Ollama", gives={"version": OLLAMA_LEVEL})
async def version(_request: web.Request) -> web.Response:
    """Give the Ollama version that clients should assume."""
    return web.json_response({"version": OLLAMA_LEVEL})


@routes.post("/api/pull")
@routes.post("/api/push")
@routes.post("/api/create")
@routes.post("/api/copy")
@routes.delete("/api/delete")
async def manage(request: web.Request) -> web.Response:
    raise web.HTTPNotImplemented(text=f"{request.path} is not supported: kcpp serves the model that --model names")
