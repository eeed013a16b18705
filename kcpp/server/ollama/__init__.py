"""Ollama's API."""

from kcpp.server.ollama import generation, models

routes = [*generation.routes, *models.routes]
