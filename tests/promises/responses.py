"""Today's response fields, from what a server answers to each documented example and to variations of it."""

import contextlib
import itertools
import json
import re
import tempfile
from pathlib import Path

import requests

from tests.promises.surfaces import operations
from tests.support.adapters import lora_file
from tests.support.conversations import WEATHER, WEATHER_FUNCTION, WEATHER_TOOL, calling, said
from tests.support.scripted import scripted_model
from tests.support.servers import Server
from tests.support.tiny_berts import bert_file

_KINDS = {bool: "boolean", int: "number", float: "number", str: "string", list: "list", dict: "object"}
# Their keys are tokens, or whatever a model file holds.
_KEYED_BY_DATA = ("logprobs.top_logprobs[]", "model_info")
_THOUGHT, _CALL = "[[<think>Hm.</think>Yes.]]", f"[[{calling('Oslo')}]]"
_SCORED = {"prompt": "[[Yes.]]", "logprobs": True, "top_logprobs": 2}


def _chats(field, tool):
    return [{field: said(_THOUGHT), "logprobs": True, "top_logprobs": 2}, {field: said(_CALL), "tools": [tool]}]


_VARIATIONS = {
    "/api/v1/generate": [_SCORED],
    "/api/extra/generate/stream": [_SCORED],
    "/v1/completions": [_SCORED | {"stream_options": {"include_usage": True}}],
    "/v1/chat/completions": [*_chats("messages", WEATHER_TOOL), {"stream_options": {"include_usage": True}}],
    "/v1/responses": _chats("input", {"type": "function", **WEATHER_FUNCTION}),
    "/v1/messages": _chats("messages", {"name": "get_weather", "input_schema": WEATHER}),
    "/api/chat": _chats("messages", WEATHER_TOOL),
    "/api/generate": [{"prompt": _THOUGHT, "logprobs": True, "top_logprobs": 2}],
}
_STEADY = {"temperature": 0, "max_tokens": 200, "cache_prompt": False}


def _fields(value, path):
    """A null is pinned as a key alone."""
    yield path, {} if value is None else {"gives": _KINDS[type(value)]}
    if isinstance(value, list):
        for each in value:
            yield from _fields(each, f"{path}[]")
    elif isinstance(value, dict) and not path.endswith(_KEYED_BY_DATA):
        # Events and blocks have fields of their own for each type.
        path += f"({value['type']})" if isinstance(value.get("type"), str) else ""
        for name, each in value.items():
            yield from _fields(each, f"{path}.{name}")


def _fields_of(response):
    media = response.headers["Content-Type"].partition(";")[0]
    yield f"{response.status_code} {media}", {}
    if media == "application/json":
        yield from _fields(response.json(), "body" if response.ok else "error")
    elif media in ("text/event-stream", "application/x-ndjson"):
        for line in re.findall(rb"^(?:data: )?(\{.*)", response.content, re.MULTILINE):
            yield from _fields(json.loads(line), "chunk")
        marks = re.findall(r"^(event: \S+|data: \[DONE\])", response.text, re.MULTILINE)
        yield from ((mark, {}) for mark in marks)
    elif response.url.endswith("/metrics"):
        yield from ((name, {"gives": kind}) for name, kind in re.findall(r"# TYPE (kcpp\w+) (\w+)", response.text))


def _answers(server):
    """Generations come first, so that there is something to poll and to save, and the swap last."""
    for method, path, operation in sorted(
        operations(), key=lambda each: ("reload_config" in each[1], each[1] not in _VARIATIONS)
    ):
        if path == "/api/extra/shutdown" or "{" in path:
            continue
        example = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("example")
        bodies = [example]
        if path in _VARIATIONS:
            changes = [each | {"stream": stream} for each in _VARIATIONS[path] for stream in (False, True)]
            bodies = [example | _STEADY | each for each in ({}, *changes)]
        for body in bodies:
            response = requests.request(method, server.url + path, json=body, timeout=60)
            assert response.ok, (path, response.text)
            yield f"{method} {path}", response
        if example:
            yield f"{method} {path}", server.post(path, data=b"{")
    stored = server.post("/v1/responses", {"input": "[[Yes.]]"}).json()["id"]
    yield "GET /v1/responses/{id}", server.get(f"/v1/responses/{stored}")
    yield "DELETE /v1/responses/{id}", requests.delete(f"{server.url}/v1/responses/{stored}", timeout=60)
    yield "GET /v1/models/{id}", server.get(f"/v1/models/{server.get('/v1/models').json()['data'][0]['id']}")


def _answers_to_faults(server):
    """The scripted model's step fails, after it has said something. Then it crashes until it is given up."""
    for path in _VARIATIONS:
        field = "input" if path == "/v1/responses" else "messages" if "chat" in path or "messages" in path else "prompt"
        for stream in (False, True):
            script = "[[!falter]]"
            body = {field: script if field == "prompt" else said(script), "stream": stream}
            yield f"POST {path}", server.post(path, _STEADY | body)
    for _ in range(6):
        server.post("/v1/completions", {"prompt": "[[!abort]]"})
    yield "GET /health", server.get("/health")


def responses():
    surface = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        lora_file(folder / "pirate.gguf")
        features = ("--savedatafile", folder / "saves", "--multiplayer", "--admin", "--admindir", folder)
        features += ("--embeddingsmodel", bert_file(folder), "--rerankmodel", bert_file(folder, "reranker", labels=1))
        with contextlib.closing(Server(scripted_model(folder, microseconds_per_token=0), *features)) as server:
            server.post("/api/extra/data/save", {"slot": 0, "data": "The ferry"})
            for route, response in itertools.chain(_answers(server), _answers_to_faults(server)):
                for field, facts in _fields_of(response):
                    surface[route, field] = surface.get((route, field)) or facts
    return surface
