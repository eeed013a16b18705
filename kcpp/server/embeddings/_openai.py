"""OpenAI's route, which is KoboldCpp's too."""

import base64
from typing import Any, Literal

from aiohttp import web

from kcpp._errors import RequestError
from kcpp.server.bodies import read_body
from kcpp.server.described import described
from kcpp.server.embeddings._computing import (
    GROUP,
    EmbeddingFields,
    as_lists,
    compute,
    embedder_of,
    quick_json,
    usage_of,
)

routes = web.RouteTableDef()

_ENTRY = {"object": "embedding", "index": 0, "embedding": [0.06, -0.01], "truncated_tokens": 0}
_USAGE = {"prompt_tokens": 4, "total_tokens": 4, "truncated_tokens": 0}


class _OpenAiEmbeddingFields(EmbeddingFields):
    encoding_format: Literal["float", "base64"] = "float"
    """With `base64`, each vector is its little-endian 32-bit floats."""


@routes.post("/embeddings")
@routes.post("/api/extra/embeddings")
@routes.post("/v1/embeddings")
@described(
    GROUP,
    takes=[_OpenAiEmbeddingFields],
    example={"input": ["A cat sleeps.", "Stocks fell."]},
    gives={"object": "list", "data": [_ENTRY], "model": "all-MiniLM-L6-v2-F16", "usage": _USAGE},
)
async def embeddings(request: web.Request) -> web.Response:
    """A vector for each input, from --embeddingsmodel. `truncated_tokens` counts what did not fit."""
    name = embedder_of(request).name
    fields = _OpenAiEmbeddingFields.parse(await read_body(request))
    if not fields.input:
        raise RequestError("should have at least one entry", "input")
    asked = fields.request(request)
    result = await compute(request, asked)

    def written(vectors: list["memoryview[float]"]) -> Any:
        if fields.encoding_format == "float":
            return as_lists(vectors, asked)
        encoded = [base64.b64encode(each).decode() for each in vectors]
        return encoded if asked.pooling == "none" else encoded[0]

    data = [
        {"object": "embedding", "index": index, "embedding": written(vectors), "truncated_tokens": truncated}
        for index, (vectors, truncated) in enumerate(zip(result, result.truncated_tokens, strict=True))
    ]
    return quick_json({"object": "list", "data": data, "model": name, "usage": usage_of(result)})
