"""Anthropic's Messages API."""

from kcpp.server.anthropic.messages import routes

__all__ = ["routes"]
