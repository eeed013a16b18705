"""Derives the OpenAPI document from the routes' descriptions and the settings' declarations."""

import functools
import inspect
import re
from collections.abc import Iterable
from typing import Any

from aiohttp import web
from pydantic import BaseModel
from pydantic.json_schema import JsonSchemaMode, models_json_schema

import kcpp
from kcpp._settings import Settings
from kcpp.server.access import OPEN_PATHS
from kcpp.server.described import JSON, Description, description_of

Json = dict[str, Any]

_ABOUT = (
    "One model, through the APIs of Kobold, OpenAI, Anthropic and Ollama. Bodies are JSON; unknown fields are ignored, "
    "and null counts as absent. If the server has a password, send it as `Authorization: Bearer KEY` or `x-api-key`. "
    "Closing a connection cancels its request."
)
_KEYS = {"bearer": {"type": "http", "scheme": "bearer"}, "key": {"type": "apiKey", "in": "header", "name": "x-api-key"}}
_REFUSAL = {"description": "A refusal, with its cause in the error shape of the route's API.", "content": {JSON: {}}}


@functools.lru_cache(maxsize=1)
def openapi_document(routes: tuple[web.AbstractRoute, ...]) -> Json:
    found = [
        (route, route.resource.canonical, description)
        for route in routes
        if route.resource and route.method != "HEAD" and (description := description_of(route.handler))
    ]
    references, schemas = _schemas(model for *_, description in found for model in description.takes)
    paths: dict[str, Json] = {}
    for route, path, description in found:
        summary, _, details = (inspect.getdoc(route.handler) or "").partition("\n\n")
        paths.setdefault(path, {})[route.method.lower()] = {
            "tags": [description.group],
            "operationId": "_".join([route.method.lower(), *re.findall(r"\w+", path)]),
            "summary": " ".join(summary.split()),
            "description": details,
            "security": [] if path in OPEN_PATHS else [{name: []} for name in _KEYS] + [{}],
            **_inputs(route.method, path, description, references),
            "responses": {"200": _answer(description), "default": _REFUSAL},
        }
    return {
        "openapi": "3.1.0",
        "info": {"title": "kcpp", "version": kcpp.__version__, "description": _ABOUT},
        "tags": [{"name": group} for group in dict.fromkeys(description.group for *_, description in found)],
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": _KEYS},
    }


def _schemas(models: Iterable[type[BaseModel]]) -> tuple[dict[type[BaseModel], Json], Json]:
    """A reference for each model, and the schemas that they refer to. A field's other names are fields too."""
    keys: list[tuple[type[BaseModel], JsonSchemaMode]] = [(model, "validation") for model in dict.fromkeys(models)]
    found, top = models_json_schema(keys, ref_template="#/components/schemas/{model}")
    references = {model: found[model, mode] for model, mode in keys}
    for model, reference in references.items():
        if issubclass(model, Settings):
            _add_aliases(model, top["$defs"][reference["$ref"].rpartition("/")[2]]["properties"])
    return references, top["$defs"]


def _add_aliases(model: type[Settings], fields: Json) -> None:
    for name in filter(fields.__contains__, model.model_fields):
        shape = {key: value for key, value in fields[name].items() if key != "default"}
        for alias in model.spellings(name)[1:]:
            fields.setdefault(alias, shape | {"description": f"Another name for `{name}`.", "x-alias-of": name})


def _inputs(method: str, path: str, description: Description, references: dict[type[BaseModel], Json]) -> Json:
    text = {"schema": {"type": "string"}}
    parameters = [{"name": name, "in": "path", "required": True} | text for name in re.findall(r"\{(\w+)", path)]
    if method == "GET":
        parameters += [{"name": name, "in": "query"} | text for each in description.takes for name in each.model_fields]
    if method == "GET" or not description.takes:
        return {"parameters": parameters}
    body: Json = {"schema": {"allOf": [references[model] for model in description.takes]}}
    if description.example is not None:
        body["example"] = description.example
    return {"parameters": parameters, "requestBody": {"required": True, "content": {JSON: body}}}


def _answer(description: Description) -> Json:
    first, *others = description.media
    example = {} if description.gives is None else {"example": description.gives}
    return {"description": "The answer.", "content": {first: example} | {media: {} for media in others}}
