"""Serves the browser app from embd_res/ui."""

from pathlib import Path

from aiohttp import web

from kcpp._paths import resource_folder

routes = web.RouteTableDef()

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; font-src 'self'; connect-src 'self'; "
    "manifest-src 'self'; media-src blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "img-src 'self' data: blob:"
)
# The app sets this when its user allows images from other sites.
_REMOTE_IMAGES_COOKIE = "kcpp_remote_images"
# Not from the system's table, which on Windows can call JavaScript plain text.
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


def _file(path: Path, headers: dict[str, str]) -> web.Response:
    content_type = _TYPES.get(path.suffix, "application/octet-stream")
    response = web.Response(body=path.read_bytes(), content_type=content_type, charset="utf-8", headers=headers)
    response.enable_compression()
    return response


@routes.get("/")
async def index(request: web.Request) -> web.Response:
    page = resource_folder() / "ui" / "index.html"
    if not page.is_file():
        return web.Response(status=503, text="The browser app is not built. Run `make`. The APIs work without it.")
    policy = f"{_POLICY} https: http:" if request.cookies.get(_REMOTE_IMAGES_COOKIE) == "1" else _POLICY
    return _file(page, {"Content-Security-Policy": policy, "Cache-Control": "no-cache"})


@routes.get("/assets/{name}")
async def asset(request: web.Request) -> web.Response:
    for path in (resource_folder() / "ui" / "assets").glob("*"):
        if path.name == request.match_info["name"]:
            # The name holds a hash of the content.
            return _file(path, {"Cache-Control": "max-age=31536000, immutable"})
    raise web.HTTPNotFound


@routes.get("/lcpp")
async def to_the_chat(_request: web.Request) -> web.Response:
    """KoboldCpp has a second chat here, which people have bookmarked."""
    return web.Response(status=302, headers={"Location": "/"})


@routes.get("/icon.svg")
async def icon(_request: web.Request) -> web.Response:
    return _file(resource_folder() / "icon.svg", {})


@routes.get("/manifest.json")
async def manifest(_request: web.Request) -> web.Response:
    icons = [{"src": "/icon.svg", "sizes": "any", "type": "image/svg+xml"}]
    fields = {"name": "kcpp", "short_name": "kcpp", "start_url": "/", "display": "standalone", "icons": icons}
    return web.json_response(fields, content_type="application/manifest+json")
