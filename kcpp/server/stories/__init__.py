"""The browser app's own routes. They are no public interface: they change with the app that ships beside them."""

from aiohttp import web

from kcpp.server.stories import _controls, _library_routes, _story_routes, _transfer_routes
from kcpp.server.stories._guard import guard
from kcpp.server.stories._workspace import WORKSPACE, Workspace

__all__ = ["routes", "setup"]

routes = [*_story_routes.routes, *_library_routes.routes, *_transfer_routes.routes, *_controls.routes]


def setup(app: web.Application) -> None:
    workspace = app[WORKSPACE] = Workspace(app)
    app.middlewares.append(guard)
    app.on_shutdown.append(lambda _app: workspace.wind_down())
    app.on_cleanup.append(lambda _app: workspace.database.close())
