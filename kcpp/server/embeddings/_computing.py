"""What every route here does around a request: find its model, admit it, and answer quickly."""

import operator
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from aiohttp import web
from pydantic import Field, field_validator
from pydantic_core import to_json

from kcpp._errors import ContextLengthError, RequestError
from kcpp._settings import INT32_MAX, Aliases, Settings
from kcpp.engine.embedding_values import Embeddings, EmbedRequest
from kcpp.server.admission import Admission
from kcpp.server.embedders import KeptEmbedder
from kcpp.server.embeddings._flags import EmbeddingFlags
from kcpp.server.settings import ServerSettings
from kcpp.server.state import STATE

GROUP = "Embeddings and reranking"
# Indexers send many small requests at once, which is just what shares passes best.
_PLACES = 256
_MOST_INPUTS = 1 << 15
_MOST_VALUES = 1 << 24
_ADMISSION = web.AppKey("embedding_admission", Admission)


class Truncation(Settings):
    truncate: bool = True
    """An input that is too long loses its end, and the answer says how much. If false, it is an error."""


class EmbeddingFields(Truncation):
    input: Annotated[Any, Aliases("content")]
    """A text, a list of token ids, or a list of either kind."""
    dimensions: int = Field(0, ge=0, le=INT32_MAX)
    """Keep only the first so many values of each vector, before the norm. For models that are trained for that."""
    pooling: Literal["auto", "none", "mean", "cls", "last"] = "auto"
    """In place of --pooling. With `none`, each input gets a list of vectors, one for each token."""
    embd_normalize: int | None = Field(None, ge=-1, le=INT32_MAX)
    """In place of --embd-normalize. Vectors for each token have no norm unless this asks for one."""

    @field_validator("input")
    @classmethod
    def _is_a_list_of_inputs(cls, given: Any) -> Any:
        inputs = [given] if isinstance(given, str) or (given and _is_ids(given)) else given
        if isinstance(inputs, list) and (all(isinstance(each, str) for each in inputs) or all(map(_is_ids, inputs))):
            return inputs
        raise ValueError("should be a text, a list of token ids, or a list of either kind")

    def request(self, request: web.Request) -> EmbedRequest:
        pooling = embedder_of(request).info.pooling if self.pooling == "auto" else self.pooling
        usual_norm = -1 if pooling == "none" else request.app[STATE].flags[EmbeddingFlags].norm
        norm = usual_norm if self.embd_normalize is None else self.embd_normalize
        return EmbedRequest(self.input, None, pooling, self.dimensions, norm, self.truncate)


def _is_ids(value: Any) -> bool:
    return isinstance(value, list) and all(type(each) is int for each in value)


def setup(app: web.Application) -> None:
    app[_ADMISSION] = Admission(app[STATE].flags[ServerSettings])


def embedder_of(request: web.Request, ranks: bool = False) -> KeptEmbedder:
    embedders = request.app[STATE].embedders
    if embedder := embedders.ranking if ranks else embedders.embedding:
        return embedder
    if ranks:
        raise web.HTTPNotImplemented(text="No reranker is loaded. Start kcpp with --rerankmodel")
    aside = f", and {embedders.ranking.name} is a reranker" if embedders.ranking else ""
    raise web.HTTPNotImplemented(text=f"No embedding model is loaded{aside}. Start kcpp with --embeddingsmodel")


async def compute(request: web.Request, asked: EmbedRequest) -> Embeddings:
    state, embedder = request.app[STATE], embedder_of(request, ranks=asked.query is not None)
    vectors = embedder.info.context_size if asked.pooling == "none" else 1
    most = min(max(_MOST_VALUES // (vectors * embedder.info.dimensions), 1), _MOST_INPUTS)
    if len(asked.inputs) > most:
        field = "input" if asked.query is None else "documents"
        raise RequestError(f"has more than {most} entries; send fewer at a time", field)
    try:
        with request.app[_ADMISSION].place(request.remote, _PLACES):
            return await state.embedders.compute(embedder, asked, state.current if state.is_loaded else None)
    except ContextLengthError as error:
        advice = "Shorten it, allow `truncate`, or raise --embeddingsmaxctx if the model takes more"
        raise RequestError(f"{error.problem}. {advice}", error.field) from None


def as_lists(vectors: Sequence["memoryview[float]"], asked: EmbedRequest) -> Any:
    """For `quick_json`, which makes one list at a time: a float in a list takes eight times the room."""
    return [each.tolist for each in vectors] if asked.pooling == "none" else vectors[0].tolist


def usage_of(result: Embeddings) -> dict[str, int]:
    tokens = sum(result.tokens)
    return {"prompt_tokens": tokens, "total_tokens": tokens, "truncated_tokens": sum(result.truncated_tokens)}


def quick_json(value: Any) -> web.Response:
    """Python's own encoder writes floats several times more slowly."""
    return web.Response(body=to_json(value, fallback=operator.call), content_type="application/json")
