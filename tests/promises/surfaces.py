"""Today's flags, routes, request fields, stored records and C interface, from their declarations."""

import argparse
import re
from pathlib import Path

import cffi
from aiohttp import web

from kcpp.cli.flags import DECLARED, FLAGS, _build_parser
from kcpp.engine.bans import Ban
from kcpp.engine.generate_declarations import declarations_in
from kcpp.engine.generation_settings import GenerationSettings
from kcpp.server import stories
from kcpp.server.api_docs._document import openapi_document
from kcpp.server.modules import MODULES
from kcpp.stories import items, records
from kcpp.stories.formats import own
from kcpp.stories.schema import MIGRATIONS

HEADER = Path(__file__).resolve().parents[2] / "expose.h"
_WORDS = {"minimum": "from", "exclusiveMinimum": "above", "maximum": "to", "exclusiveMaximum": "below"}
_WORDS |= {"minLength": "shortest", "minItems": "shortest", "maxLength": "longest", "maxItems": "longest"}
_WORDS |= {"pattern": "pattern", "default": "default", "x-alias-of": "same as"}


def _public_routes():
    app = web.Application()
    for module in MODULES:
        app.add_routes(module.routes if module is not stories else [])
    return tuple(route for route in app.router.routes() if route.method != "HEAD")


def document():
    return openapi_document(_public_routes())


def operations():
    return [(method.upper(), path, each) for path, item in document()["paths"].items() for method, each in item.items()]


def _forms(schema, definitions):
    """The schema itself, and all that it refers to or combines."""
    if "$ref" in schema:
        yield from _forms(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    for part in (*schema.get("anyOf", ()), *schema.get("oneOf", ()), *schema.get("allOf", ())):
        yield from _forms(part, definitions)
    yield schema


def _fields(schemas, definitions, path):
    forms = [form for schema in schemas for form in _forms(schema, definitions)]
    facts = {word: form[key] for form in forms for key, word in _WORDS.items() if key in form}
    lists = {
        "takes": [form["type"] for form in forms if "type" in form],
        "one of": [each for form in forms for each in form.get("enum", [form["const"]] if "const" in form else [])],
        "requires": [name for form in forms for name in form.get("required", ())],
    }
    yield path, facts | {word: sorted(set(values), key=str) for word, values in lists.items() if values}
    inner = {}
    for form in forms:
        for name, schema in form.get("properties", {}).items():
            inner.setdefault(f"{path}.{name}", []).append(schema)
        for key, suffix in (("items", "[]"), ("additionalProperties", ".*")):
            if isinstance(form.get(key), dict) and form[key]:
                inner.setdefault(path + suffix, []).append(form[key])
    for name, found in inner.items():
        if ".tools[].tools[].tools" not in name:  # a namespace's tools may be namespaces
            yield from _fields(found, definitions, name)


def flags():
    """A flag's key is its name in config files and in launcher.json."""
    schemas = {owner: owner.model_json_schema() for owner in DECLARED}
    surface = {}
    for action in _build_parser()._actions:
        values = {None: "one", 0: "none", argparse.OPTIONAL: "one or none"}.get(action.nargs, action.nargs)
        surface |= {("flags", name): {"key": action.dest, "values": values} for name in action.option_strings}
    for key, each in FLAGS.items():
        schema = schemas[each.owner]
        fields = dict(_fields([schema["properties"][each.name]], schema.get("$defs", {}), key))
        fields[key] |= {} if each.flag.bare is None else {"alone": each.flag.bare}
        surface |= {("keys", name): facts for name, facts in fields.items()}
    return surface


def routes():
    return {("routes", f"{route.method} {route.resource.canonical}"): {} for route in _public_routes()}


def requests():
    definitions, surface = document()["components"]["schemas"], {}
    for method, path, operation in operations():
        fields = {f"?{each['name']}": {} for each in operation["parameters"] if each["in"] == "query"}
        if body := operation.get("requestBody"):
            fields |= _fields([body["content"]["application/json"]["schema"]], definitions, "body")
        surface |= {(f"{method} {path}", name): facts for name, facts in fields.items()}
    return surface


def stored_records():
    surface = {("formats", "MIGRATIONS"): {"to": len(MIGRATIONS)}, ("formats", "own.VERSION"): {"to": own.VERSION}}
    for kind in (records.Story, records.Node, items.Item, *items._DATA.values(), Ban, GenerationSettings):
        schema = kind.model_json_schema(by_alias=False)
        if kind is GenerationSettings:
            schema["properties"] = {name: schema["properties"][name] for name in records.SAMPLER_NAMES}
        fields = _fields([schema], schema.get("$defs", {}), kind.__name__)
        surface |= {("records", name): facts for name, facts in fields}
    return surface


def abi():
    """Offsets are those of a 64-bit machine. A struct's count of fields shows one that was put into its padding."""
    source, ffi = declarations_in(HEADER.read_text(encoding="utf-8")), cffi.FFI()
    ffi.cdef(source)
    surface = {}
    for name in ffi.list_types()[0]:
        kind = ffi.typeof(name)
        if kind.kind == "enum":
            surface |= {(name, constant): {"value": value} for constant, value in kind.relements.items()}
        elif kind.kind == "struct" and kind.fields:
            surface[name, "struct"] = {"bytes": ffi.sizeof(kind), "fields": len(kind.fields)}
            surface |= {(name, f".{key}"): {"at": field.offset, "type": field.type.cname} for key, field in kind.fields}
        else:
            surface["types", name] = {"type": kind.cname}
    code = " ".join(re.sub(r"/\*.*?\*/", "", HEADER.read_text(encoding="utf-8"), flags=re.DOTALL).split())
    for result, name, arguments in re.findall(r"KCPP_API ([\w *]+?) ?(kcpp_\w+)\(([^;]*)\);", code):
        surface["functions", name] = {"type": ffi.typeof(f"{result} (*)({arguments})").cname.replace("(*)", "", 1)}
    return surface
