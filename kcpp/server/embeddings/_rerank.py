"""Reranking, as Cohere, Jina and llama-server have it."""

import math
from typing import Annotated, Any

from aiohttp import web
from pydantic import Field, field_validator

from kcpp._errors import RequestError
from kcpp._settings import INT32_MAX, Aliases
from kcpp.engine.embedding_values import EmbedRequest
from kcpp.server.bodies import read_body
from kcpp.server.described import described
from kcpp.server.embeddings._computing import GROUP, Truncation, compute, embedder_of, usage_of
from kcpp.server.unsupported import refuse_unsupported

routes = web.RouteTableDef()

_UNSUPPORTED = {"max_tokens_per_doc": (), "max_chunks_per_doc": (1,), "rank_fields": ([], ["text"])}
# The query is tokenized with each document, before anything can be cut off or cancelled.
_MOST_QUERY_CHARACTERS = 1 << 26
_RESULT = {"index": 1, "relevance_score": 0.99, "logit": 4.6, "truncated_tokens": 0}


class _RerankFields(Truncation):
    query: str
    """What the documents are judged against."""
    documents: list[Any]
    """Each is a text, or an object with a `text`."""
    top_n: Annotated[int | None, Aliases("top_k")] = Field(None, ge=1, le=INT32_MAX)
    """Give only the best so many."""
    return_documents: bool = False
    """Each result has its `document` too."""

    @field_validator("documents")
    @classmethod
    def _as_texts(cls, documents: list[Any]) -> list[Any]:
        texts = [each.get("text") if isinstance(each, dict) else each for each in documents]
        if not all(isinstance(each, str) for each in texts):
            raise ValueError('should be a list of texts, or of objects like {"text": "..."}')
        return texts


def _chance(logit: float) -> float:
    odds = math.exp(-abs(logit))
    return (1 if logit >= 0 else odds) / (1 + odds)


@routes.post("/rerank")
@routes.post("/v1/reranking")
@routes.post("/v2/rerank")
@routes.post("/v1/rerank")
@described(
    GROUP,
    takes=[_RerankFields],
    example={"query": "Where do pandas live?", "documents": ["Stocks fell.", "Pandas live in China."]},
    gives={"object": "list", "results": [_RESULT], "model": "NAME", "usage": {"total_tokens": 27}},
)
async def rerank(request: web.Request) -> web.Response:
    """Sorts documents by how well they answer a query, the best first. `relevance_score` is the sigmoid of `logit`."""
    name = embedder_of(request, ranks=True).name
    body = await read_body(request)
    refuse_unsupported(body, _UNSUPPORTED)
    fields = _RerankFields.parse(body)
    if len(fields.query) * len(fields.documents) > _MOST_QUERY_CHARACTERS:
        raise RequestError(f"is too long for {len(fields.documents)} documents; shorten it, or send fewer", "query")
    result = await compute(request, EmbedRequest(fields.documents, fields.query, truncate=fields.truncate))
    logits = [vectors[0][0] for vectors in result]
    results = [
        {
            "index": index,
            "relevance_score": _chance(logits[index]),
            "logit": logits[index],
            "truncated_tokens": result.truncated_tokens[index],
        }
        | ({"document": {"text": fields.documents[index]}} if fields.return_documents else {})
        for index in sorted(range(len(logits)), key=logits.__getitem__, reverse=True)[: fields.top_n]
    ]
    # Not quick_json, which refuses a document that holds half of a surrogate pair.
    return web.json_response({"object": "list", "results": results, "model": name, "usage": usage_of(result)})
