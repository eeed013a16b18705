"""The list of models, which Anthropic's clients ask for at the same path."""

from datetime import UTC, datetime

from aiohttp import web

from kcpp.dialect.pieces import Json
from kcpp.server.described import described
from kcpp.server.state import STATE

routes = web.RouteTableDef()

_EXAMPLE = {"id": "koboldcpp/NAME", "object": "model", "owned_by": "koboldcpp", "context_length": 8192}


def _entry(request: web.Request, name: str) -> Json:
    state = request.app[STATE]
    entry: Json = {"id": name, "object": "model", "created": state.started, "owned_by": "koboldcpp"}
    entry |= {"permission": [], "root": "koboldcpp"}
    if state.current and name == state.model_id:
        info = state.current.info
        entry["context_length"] = info.context_size
        entry["architecture"] = {"input_modalities": ["text", *["image"] * info.vision, *["audio"] * info.audio]}
    if "anthropic-version" in request.headers:
        created = datetime.fromtimestamp(state.started, UTC).isoformat()
        entry |= {"type": "model", "display_name": name, "created_at": created}
        entry["max_input_tokens"] = entry.get("context_length")
    return entry


@routes.get("/models")
@routes.get("/v1/models")
@described("OpenAI", gives={"object": "list", "data": [_EXAMPLE]})
async def models(request: web.Request) -> web.Response:
    """List the models that a request can name."""
    names = await request.app[STATE].model_ids()
    listing: Json = {"object": "list", "data": [_entry(request, name) for name in names]}
    if "anthropic-version" in request.headers:
        listing |= {"has_more": False, "first_id": names[0], "last_id": names[-1]}
    return web.json_response(listing)


@routes.get("/v1/models/{model:.+}")
@described("OpenAI", gives=_EXAMPLE)
async def model(request: web.Request) -> web.Response:
    """Describe one model of that list."""
    name = request.match_info["model"]
    if name not in await request.app[STATE].model_ids():
        raise web.HTTPNotFound(text=f"There is no model {name!r}. /v1/models lists the names")
    return web.json_response(_entry(request, name))
