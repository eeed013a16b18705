"""Finds the route for a path as clients spell it: with a trailing slash, a doubled prefix or /api/latest."""

from collections.abc import Iterator
from typing import Any

from aiohttp import web
from yarl import URL

routes = web.RouteTableDef()

# A base URL that already ends in /v1 or /api is the commonest mistake in a client's set-up, and KoboldCpp forgives
# it. Short paths such as /models take no prefix, or they would answer for routes that kcpp does not have.
_TAKE_A_PREFIX = ("api", "v1", "sdapi", "request", ".well-known")
_MOST_SEGMENTS = 6  # in any route
_PROXY_HEADERS = ("Forwarded", "Via", "X-Forwarded-For", "X-Real-IP", "CF-Connecting-IP")


def is_proxied(request: web.Request) -> bool:
    """Then its address is the proxy's, and stands for anyone."""
    return any(name in request.headers for name in _PROXY_HEADERS)


def route_path(request: web.Request) -> str:
    """The path as the route declares it. For a request that matches no route, the path as it was sent."""
    resource = request.match_info.route.resource
    return resource.canonical if resource else request.path


def _readings(path: str) -> Iterator[str]:
    """The paths that may be meant, longest first."""
    segments = [segment for segment in path.replace("/api/latest/", "/api/v1/").split("/") if segment]
    yield "/" + "/".join(segments)
    if segments[:1] == ["lcpp"]:  # where KoboldCpp serves llama.cpp's chat, with every route beside it
        yield "/" + "/".join(segments[1:])
    for start in range(max(1, len(segments) - _MOST_SEGMENTS), len(segments)):
        # Alone, /api and /v1 are pages, and no answer for a client that asked for something else.
        if segments[start] in _TAKE_A_PREFIX and segments[start:] not in (["api"], ["v1"], ["api", "v1"]):
            yield "/" + "/".join(segments[start:])


class _OtherSpellings(web.AbstractResource):
    """The router asks it last. It gives the real route, so every middleware treats all spellings alike."""

    def __init__(self, router: web.UrlDispatcher) -> None:
        super().__init__()
        self._router = router

    async def resolve(self, request: web.Request) -> tuple[web.UrlMappingMatchInfo | None, set[str]]:
        others = [resource for resource in self._router.resources() if resource is not self]
        for path in _readings(request.rel_url.raw_path):
            respelled = request.clone(rel_url=URL.build(path=path, encoded=True))
            allowed: set[str] = set()
            for resource in others:
                match, methods = await resource.resolve(respelled)
                if match is not None:
                    return match, methods
                allowed |= methods
            if allowed:
                return None, allowed
        return None, set()

    @property
    def canonical(self) -> str:
        return "/"

    def url_for(self, **_parts: str) -> URL:
        return URL("/")

    def add_prefix(self, _prefix: str) -> None:
        pass

    def get_info(self) -> Any:
        return {}

    def raw_match(self, _path: str) -> bool:
        return False

    def __len__(self) -> int:
        return 0

    def __iter__(self) -> Iterator[web.AbstractRoute]:
        return iter(())


def setup(app: web.Application) -> None:
    app.router.register_resource(_OtherSpellings(app.router))
