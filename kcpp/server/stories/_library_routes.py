"""The routes of the library, the preferences and the files."""

from aiohttp import web

from kcpp.server.stories._http import ID, answer, body_as, download_headers, query_text
from kcpp.server.stories._workspace import WORKSPACE
from kcpp.stories import files, library, preferences
from kcpp.stories.items import ItemChange
from kcpp.stories.reading import Json
from kcpp.stories.records import Strict

routes = web.RouteTableDef()

_ITEM = f"/app/library/{ID}"
_LIBRARY_CHANGED = {"type": "library"}


class _Deletion(Strict):
    deleted: bool


class _Preferences(Strict):
    client: str = ""
    set: Json


@routes.get("/app/library")
async def list_items(request: web.Request) -> web.Response:
    return answer({"items": await request.app[WORKSPACE].database.read(library.summaries)})


@routes.get(_ITEM)
async def get_item(request: web.Request) -> web.Response:
    return answer((await request.app[WORKSPACE].database.read(library.get, request.match_info["id"])).as_json())


@routes.put(_ITEM)
async def save_item(request: web.Request) -> web.Response:
    item_id, change = request.match_info["id"], await body_as(ItemChange, request)
    item = await request.app[WORKSPACE].write(lambda db: library.save(db, item_id, change), _LIBRARY_CHANGED)
    return answer(item.as_json())


@routes.patch(_ITEM)
async def delete_or_restore_item(request: web.Request) -> web.Response:
    item_id, deleted = request.match_info["id"], (await body_as(_Deletion, request)).deleted
    item = await request.app[WORKSPACE].write(lambda db: library.set_deleted(db, item_id, deleted), _LIBRARY_CHANGED)
    return answer(item.as_json())


@routes.get("/app/preferences")
async def get_preferences(request: web.Request) -> web.Response:
    return answer({"preferences": await request.app[WORKSPACE].database.read(preferences.all_of)})


@routes.patch("/app/preferences")
async def set_preferences(request: web.Request) -> web.Response:
    given = await body_as(_Preferences, request)
    event = {"type": "preferences", "client": given.client}
    now = await request.app[WORKSPACE].write(lambda db: preferences.change(db, given.set), event)
    return answer({"preferences": now})


@routes.post("/app/files")
async def add_file(request: web.Request) -> web.Response:
    name, data = query_text(request, "name"), await request.read()
    return answer(await request.app[WORKSPACE].database.write(lambda db: files.add(db, files.File.of(name, data))))


@routes.get(f"/app/files/{ID}")
async def get_file(request: web.Request) -> web.Response:
    file = await request.app[WORKSPACE].database.read(files.get, request.match_info["id"])
    charset = "utf-8" if file.kind == "text" else None
    return web.Response(
        body=file.data, content_type=file.type, charset=charset, headers=download_headers(file.name, "")
    )
