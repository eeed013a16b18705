"""Writes an OpenAPI document of ours as HTML."""

import json
import re
import shlex
from html import escape
from typing import Any

from kcpp._settings import INT32_MAX
from kcpp.engine.generation_settings import GROUPS, GenerationSettings

Json = dict[str, Any]

_SHARED = GenerationSettings.__name__
_SHARED_TITLE = "Generation fields"
_BOUNDS = {"minimum": "from", "exclusiveMinimum": "above", "maximum": "to", "exclusiveMaximum": "below"}


def page_content(document: Json, origin: str) -> str:
    schemas = document["components"]["schemas"]
    operations = [(method, path, each) for path, item in document["paths"].items() for method, each in item.items()]
    sections = {
        group: "".join(_operation(*each, schemas, origin) for each in operations if group in each[2]["tags"])
        for group in (tag["name"] for tag in document["tags"])
    }
    sections[_SHARED_TITLE] = _table([_in_documented_order(schemas[_SHARED])], schemas)
    links = "".join(f'<a href="#{_anchor(title)}">{escape(title)}</a>' for title in sections)
    parts = "".join(f'<h2 id="{_anchor(title)}">{escape(title)}</h2>{part}' for title, part in sections.items())
    info = document["info"]
    return (
        f'<nav aria-label="Sections">{links}</nav><main><h1>kcpp {escape(info["version"])} API</h1>'
        f"<p>{_prose(info['description'])}</p>"
        f"<p>The base URL is <code>{escape(origin)}/v1</code> for OpenAI's clients, and <code>{escape(origin)}</code> "
        f'for the others. Programs can read this page as <a href="/openapi.json">OpenAPI</a>.</p>{parts}</main>'
    )


def _in_documented_order(shared: Json) -> Json:
    """Inheritance has put the last group first."""
    return {"properties": dict.fromkeys(name for group in GROUPS for name in group.model_fields) | shared["properties"]}


def _anchor(title: str) -> str:
    return "-".join(re.findall(r"\w+", title.lower()))


def _prose(text: str) -> str:
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text))


def _operation(method: str, path: str, operation: Json, schemas: Json, origin: str) -> str:
    parts = [f"<p>{_prose(operation['description'])}</p>"] if operation["description"] else []
    command = f"curl {'-X POST ' if method == 'post' else ''}{origin}{path}"
    if query := [f"`{each['name']}`" for each in operation["parameters"] if each["in"] == "query"]:
        parts.append(f"<p>The query may hold {_prose(', '.join(query))}.</p>")
    for body in operation.get("requestBody", {}).get("content", {}).values():
        names = list(map(_name_of, body["schema"]["allOf"]))
        parts.append("<h3>Body</h3>" + _table([schemas[name] for name in names if name != _SHARED], schemas))
        if _SHARED in names:
            parts.append(f'<p>It also takes all <a href="#{_anchor(_SHARED_TITLE)}">generation fields</a>.</p>')
        command = f"curl {origin}{path} -d {shlex.quote(json.dumps(body.get('example', {})))}"
    parts.append(f"<h3>Example</h3><pre>{escape(command)}</pre>")
    answers = operation["responses"]["200"]["content"]
    parts.append(f"<h3>Answer: {escape(' or '.join(answers))}</h3>")
    for example in (answer["example"] for answer in answers.values() if "example" in answer):
        parts.append(f"<pre>{escape(example if isinstance(example, str) else json.dumps(example, indent=2))}</pre>")
    heading = f"<b>{method.upper()}</b> <code>{escape(path)}</code><span>{_prose(operation['summary'])}</span>"
    return f'<details id="{operation["operationId"]}"><summary>{heading}</summary>{"".join(parts)}</details>'


def _name_of(reference: Json) -> str:
    return str(reference["$ref"].rpartition("/")[2])


def _table(objects: list[Json], schemas: Json) -> str:
    fields = {name: field for each in objects for name, field in each.get("properties", {}).items()}
    required = {name for each in objects for name in each.get("required", ())}
    rows = []
    for name, field in fields.items():
        if "x-alias-of" in field:
            continue
        aliases = ", ".join(f"`{other}`" for other in fields if fields[other].get("x-alias-of") == name)
        bounds = [f"{word} {field[key]:g}" for key, word in _BOUNDS.items() if field.get(key, INT32_MAX) < INT32_MAX]
        default = "" if field.get("default") is None else f"`{json.dumps(field['default'])}`"
        cells = (
            f"<code>{escape(name)}</code><small>{_prose(aliases)}</small>",
            f"{escape(_type(field, schemas))}<small>{' '.join(bounds)}</small>",
            "required" if name in required else _prose(default),
            _prose(field.get("description", "")),
        )
        rows.append("<tr>" + "".join(f"<td>{cell}</td>" for cell in cells) + "</tr>")
    header = "<tr><th>Field</th><th>Type</th><th>Default</th><th>Meaning</th></tr>"
    return f'<div class="table"><table>{header}{"".join(rows)}</table></div>' if rows else ""


def _type(schema: Json, schemas: Json) -> str:
    if "$ref" in schema:
        target = schemas[_name_of(schema)]
        return "{" + ", ".join(target["properties"]) + "}" if "properties" in target else _type(target, schemas)
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return " or ".join(dict.fromkeys(_type(each, schemas) for each in options if each.get("type") != "null"))
    if "enum" in schema or "const" in schema:
        return ", ".join(map(json.dumps, schema.get("enum") or [schema["const"]]))
    if schema.get("type") == "array":
        return f"[{_type(schema.get('items', {}), schemas)}]"
    return str(schema.get("type", "any"))
