"""The flags of the embedding model and the reranker. They last, so that a client's vectors stay comparable."""

from typing import Annotated

from pydantic import Field

from kcpp._settings import INT32_MAX, Flag, Settings
from kcpp.engine.embedding_values import Attention, Pooling


def _flag(spellings: str, metavar: str = "N") -> Flag:
    return Flag(spellings, "embeddings", metavar, lasting=True)


class EmbeddingFlags(Settings):
    model: Annotated[str, _flag("--embeddingsmodel", "MODEL")] = ""
    """A model for the embedding routes, or a reranker, given as --model is. It works beside that or alone."""
    rerank_model: Annotated[str, _flag("--rerankmodel", "MODEL")] = ""
    """A reranker for /v1/rerank, to have one beside an embedding model."""
    context_size: Annotated[int, _flag("--embeddingsmaxctx")] = Field(4096, ge=0, le=1 << 20)
    """The most tokens in one input, up to what the model was trained on. Default: 4096."""
    use_gpu: Annotated[bool, _flag("--embeddingsgpu")] = False
    """Put these two models on the GPU."""
    pooling: Annotated[Pooling, _flag("--pooling", "KIND")] = "auto"
    """How tokens become one vector: mean, cls, last, none (one for each), rank, or auto, as the model's file says."""
    attention: Annotated[Attention, _flag("--attention", "KIND")] = "auto"
    """How the embedding model attends: causal, non-causal, or auto, as its file says."""
    norm: Annotated[int, _flag("--embd-normalize")] = Field(2, ge=-1, le=INT32_MAX)
    """Vectors get length 1 in this p-norm: 2, the default, is Euclidean. 0: the largest value is 32760. -1: none."""

    @property
    def names_a_model(self) -> bool:
        return bool(self.model or self.rerank_model)
