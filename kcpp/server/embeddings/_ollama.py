"""Ollama's two routes."""

import time

from aiohttp import web

from kcpp.server.bodies import read_body
from kcpp.server.described import described
from kcpp.server.embeddings._computing import (
    GROUP,
    EmbeddingFields,
    Truncation,
    as_lists,
    compute,
    embedder_of,
    quick_json,
)

routes = web.RouteTableDef()


class _PromptFields(Truncation):
    prompt: str = ""
    """The text."""


@routes.post("/api/embed")
@described(
    GROUP,
    takes=[EmbeddingFields],
    example={"input": ["A cat sleeps."]},
    gives={"model": "NAME", "embeddings": [[0.06, -0.01]], "prompt_eval_count": 6, "truncated_tokens": [0]},
)
async def embed(request: web.Request) -> web.Response:
    """Ollama's form of /v1/embeddings. With no input it gives no vectors, as Ollama does."""
    started, name = time.perf_counter_ns(), embedder_of(request).name
    body = await read_body(request)
    asked = EmbeddingFields.parse({**body, "input": [] if body.get("input") in (None, "") else body["input"]}).request(
        request
    )
    result = await compute(request, asked)
    return quick_json(
        {
            "model": name,
            "embeddings": [as_lists(vectors, asked) for vectors in result],
            "total_duration": time.perf_counter_ns() - started,
            "load_duration": 0,
            "prompt_eval_count": sum(result.tokens),
            "truncated_tokens": result.truncated_tokens,
        }
    )


@routes.post("/api/embeddings")
@described(
    GROUP,
    takes=[_PromptFields],
    example={"prompt": "A cat sleeps."},
    gives={"embedding": [0.31, -0.05], "truncated_tokens": 0},
)
async def embed_one(request: web.Request) -> web.Response:
    """Ollama's older route, for one text. Its vector has no norm."""
    embedder_of(request)
    fields = _PromptFields.parse(await read_body(request))
    if not fields.prompt:
        return quick_json({"embedding": [], "truncated_tokens": 0})
    asked = EmbeddingFields(input=fields.prompt, truncate=fields.truncate, embd_normalize=-1).request(request)
    result = await compute(request, asked)
    (vectors,) = result
    return quick_json({"embedding": as_lists(vectors, asked), "truncated_tokens": result.truncated_tokens[0]})
