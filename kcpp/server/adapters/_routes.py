"""Anyone who may generate may choose among the loaded adapters. Only the admin loads one, from --admindir."""

import asyncio
import json
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from aiohttp import web
from pydantic import Field

from kcpp._errors import ModelError, RequestError
from kcpp._settings import Settings
from kcpp.engine.adapters import Adapter, AdapterChoice, AdapterSettings, Layers, Scale
from kcpp.models import adapter_kind, resolve_adapter
from kcpp.server.bodies import parse_object, read_body
from kcpp.server.described import described
from kcpp.server.state import STATE, use_model

routes = web.RouteTableDef()

_GROUP = "Adapters"
_ENTRY = {"id": 0, "name": "pirate", "path": "pirate.gguf", "kind": "lora", "scale": 1.0, "layers": None}


class _LoadFields(Settings):
    filename: str
    """One of the names that /api/admin/list_adapters gives."""
    name: str = Field("", max_length=200)
    """What requests will call it. Default: the file's name without its ending."""
    scale: Scale = 1.0
    """For requests that do not say. At 0, only those that ask for it get it."""
    layers: Layers | None = None
    """For a control vector, the first and the last."""


def _entries(adapters: Iterable[Adapter]) -> list[dict[str, Any]]:
    """The file's folder is the owner's business."""
    return [
        {"id": each.id, "name": each.name, "path": each.path.name}
        | {"kind": each.kind, "scale": each.scale, "layers": each.layers}
        for each in adapters
    ]


def _loaded(request: web.Request) -> list[Adapter]:
    served = request.app[STATE].current
    return list(served.adapters) if served else []


async def _change(request: web.Request, edit: Callable[[list[Adapter]], list[Adapter]]) -> web.Response:
    served = await use_model(request)
    await served.adapters.change(served.model, edit)
    return web.json_response({"success": True, "adapters": _entries(served.adapters)})


@routes.get("/api/extra/adapters")
@described(_GROUP, gives=[_ENTRY])
async def adapters(request: web.Request) -> web.Response:
    """The loaded LoRAs and control vectors, with the scales that a request gets if it does not say."""
    return web.json_response(_entries(_loaded(request)))


@routes.get("/lora-adapters")
@described(_GROUP, gives=[_ENTRY])
async def loras(request: web.Request) -> web.Response:
    """The LoRAs alone, as llama-server lists them."""
    return web.json_response(_entries(each for each in _loaded(request) if each.kind == "lora"))


@routes.post("/api/extra/adapters")
@routes.post("/lora-adapters")
@described(_GROUP, takes=[AdapterSettings], example={"lora": []}, gives={"success": True, "adapters": [_ENTRY]})
async def set_scales(request: web.Request) -> web.Response:
    """Sets the scales for every later request that does not say. As for llama-server, a bare list means `lora`."""
    data = await request.read()
    is_list = json.detect_encoding(data) == "utf-8" and data.lstrip().startswith(b"[")
    fields = AdapterSettings.parse(parse_object(b'{"lora":%b}' % data if is_list else data, "The request body"))
    if fields.lora is None and fields.control_vectors is None:
        raise RequestError(
            'The request body should be like [{"id": 0, "scale": 0.5}], or have `lora` or `control_vectors`'
        )

    def rescaled(loaded: list[Adapter]) -> list[Adapter]:
        chosen = {each.id: each for each in fields.adapters_among(loaded)}
        return [chosen.get(each.id) or replace(each, scale=0.0) for each in loaded]

    return await _change(request, rescaled)


@routes.get("/api/admin/list_adapters")
@described(_GROUP, gives=["loras/pirate.gguf"])
async def list_adapters(request: web.Request) -> web.Response:
    """The LoRAs, PEFT folders and control vectors in --admindir."""
    folder = request.app[STATE].admin_folder
    names = await asyncio.to_thread(lambda: [name for name, path in folder.weights().items() if adapter_kind(path)])
    return web.json_response(names)


@routes.post("/api/admin/load_adapter")
@described(
    _GROUP, takes=[_LoadFields], example={"filename": "pirate.gguf"}, gives={"success": True, "adapters": [_ENTRY]}
)
async def load_adapter(request: web.Request) -> web.Response:
    """Loads one for the present model, until that is swapped. Running replies go on as they began."""
    fields = _LoadFields.parse(await read_body(request))
    source = (await asyncio.to_thread(request.app[STATE].admin_folder.weights)).get(fields.filename)
    if not source:
        raise RequestError("is not among the names that /api/admin/list_adapters gives", "filename")
    served = await use_model(request)
    try:
        adapter = await asyncio.to_thread(_found, source, served.adapters.model_path, fields)

        def with_it(loaded: list[Adapter]) -> list[Adapter]:
            if any(each.name == adapter.name for each in loaded):
                raise RequestError(f"{adapter.name} is loaded already. Unload it, or choose another name", "name")
            return [*loaded, served.adapters.numbered(adapter)]

        return await _change(request, with_it)
    except ModelError as error:
        raise RequestError(str(error), "filename") from None


def _found(source: Path, model_path: Path, fields: _LoadFields) -> Adapter:
    kind = adapter_kind(source) or "lora"
    found = resolve_adapter(str(source), kind, model_path)
    if fields.layers and kind == "lora":
        raise RequestError("are for a control vector, and this is a LoRA", "layers")
    return Adapter(0, fields.name or found.name, found.path, kind, fields.scale, fields.layers)


@routes.post("/api/admin/unload_adapter")
@described(_GROUP, takes=[AdapterChoice], example={"name": "pirate"}, gives={"success": True, "adapters": []})
async def unload_adapter(request: web.Request) -> web.Response:
    """Unloads one, by its `id` or `name`. Running replies keep it to their end."""
    body = await read_body(request)
    if body.get("id") is None and body.get("name") is None:
        raise RequestError("The request body should have the adapter's `id` or `name`")
    choice = AdapterChoice.parse({"id": body.get("id"), "name": body.get("name")})

    def without_it(loaded: list[Adapter]) -> list[Adapter]:
        gone = choice.among(loaded, "name" if choice.name else "id")
        return [each for each in loaded if each.id != gone.id]

    return await _change(request, without_it)
