"""The OpenAPI document, and the page that shows it."""

from aiohttp import web

from kcpp.server.api_docs._document import openapi_document
from kcpp.server.api_docs._page import page_content
from kcpp.server.plain_page import plain_page

routes = web.RouteTableDef()


@routes.get("/openapi.json")
async def document(request: web.Request) -> web.Response:
    return web.json_response(openapi_document(tuple(request.app.router.routes())))


@routes.get("/api")
@routes.get("/docs")
@routes.get("/v1")
async def page(request: web.Request) -> web.Response:
    origin = f"{request.scheme}://{request.host}"
    return plain_page("kcpp API", page_content(openapi_document(tuple(request.app.router.routes())), origin))


@routes.get("/api/v1")
@routes.get("/api/latest")
async def to_the_page(_request: web.Request) -> web.Response:
    return web.Response(status=302, headers={"Location": "/api"})
