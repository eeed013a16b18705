"""The Kobold API."""

from aiohttp import web

from kcpp.server.kobold import _absent, _generation, _info, _noscript, _stories, _tokens
from kcpp.server.kobold._flags import SharingFlags, StoryFlags

__all__ = ["SharingFlags", "StoryFlags", "routes", "setup"]

routes = [route for module in (_generation, _tokens, _info, _stories, _noscript, _absent) for route in module.routes]


def setup(app: web.Application) -> None:
    _stories.setup(app)
