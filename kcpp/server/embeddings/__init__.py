"""Embeddings in OpenAI's, KoboldCpp's and Ollama's forms, and reranking."""

from kcpp.server.embeddings import _ollama, _openai, _rerank
from kcpp.server.embeddings._computing import setup
from kcpp.server.embeddings._flags import EmbeddingFlags

__all__ = ["EmbeddingFlags", "routes", "setup"]

routes = [*_openai.routes, *_ollama.routes, *_rerank.routes]
