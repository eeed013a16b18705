"""Import, export and backup."""

import asyncio
import contextlib
import datetime
import tempfile
from typing import IO

from aiohttp import web

from kcpp._errors import RequestError
from kcpp.server.settings import ServerSettings
from kcpp.server.slow_clients import taken_in_time
from kcpp.server.state import STATE
from kcpp.server.stories._http import ID, answer, download_headers, query_text
from kcpp.server.stories._workspace import WORKSPACE
from kcpp.stories.database import Db
from kcpp.stories.errors import StoreError
from kcpp.stories.formats import exporting, own
from kcpp.stories.formats.archive import LARGEST_ARCHIVE
from kcpp.stories.formats.importing import import_file
from kcpp.stories.reading import Json

routes = web.RouteTableDef()

_CHUNK = 1 << 20
_MOST_IN_MEMORY = 32 << 20


def _scratch_file(request: web.Request) -> IO[bytes]:
    """Beside the database, since the system's folder for such files may be small, or memory."""
    folder = request.app[WORKSPACE].database.path.parent
    return tempfile.SpooledTemporaryFile(_MOST_IN_MEMORY, dir=str(folder))


@routes.post("/app/import")
async def import_a_file(request: web.Request) -> web.Response:
    """A backup may be larger than other requests, unless --maxrequestsize was given."""
    name, key = query_text(request, "name"), query_text(request, "key")
    settings = request.app[STATE].flags[ServerSettings]
    is_bounded = "max_request_size" in settings.model_fields_set

    def check_size(size: int) -> None:
        if is_bounded and size > request.client_max_size:
            raise web.HTTPRequestEntityTooLarge(request.client_max_size)
        if size > LARGEST_ARCHIVE:
            raise RequestError(f"Cannot import {name}: it is larger than {LARGEST_ARCHIVE >> 30} GB")

    check_size(request.content_length or 0)
    with contextlib.ExitStack() as stack:
        file = stack.enter_context(_scratch_file(request))
        async for chunk in request.content.iter_chunked(_CHUNK):
            check_size(file.tell() + len(chunk))
            try:
                await asyncio.to_thread(file.write, chunk)
            except OSError as error:
                raise StoreError(f"Cannot import {name}: {error.strerror}") from None
        file.seek(0)
        received = stack.pop_all()  # the import goes on if the client leaves

    def take_in(db: Db) -> Json:
        with received:
            return import_file(db, name, file, key)

    events = [{"type": "stories"}, {"type": "library"}, {"type": "preferences", "client": ""}]
    return answer(await request.app[WORKSPACE].write(take_in, *events))


def _download(export: exporting.Export) -> web.Response:
    headers = download_headers(export.name, export.suffix) | {"Content-Type": export.type}
    return web.Response(body=export.data, headers=headers)


@routes.get(f"/app/stories/{ID}/export")
async def export_story(request: web.Request) -> web.Response:
    database, form = request.app[WORKSPACE].database, request.query.get("format", "json")
    return _download(await database.read(exporting.export_story, request.match_info["id"], form))


@routes.get(f"/app/library/{ID}/export")
async def export_item(request: web.Request) -> web.Response:
    database, form = request.app[WORKSPACE].database, request.query.get("format", "json")
    return _download(await database.read(exporting.export_item, request.match_info["id"], form))


@routes.get("/app/backup", allow_head=False)
async def backup(request: web.Request) -> web.StreamResponse:
    with _scratch_file(request) as file:
        await request.app[WORKSPACE].database.read(own.write_backup, file)
        response = web.StreamResponse(headers=download_headers(f"kcpp backup {datetime.date.today()}", ".zip"))
        response.content_type, response.content_length = "application/zip", file.tell()
        await response.prepare(request)
        file.seek(0)
        while chunk := await asyncio.to_thread(file.read, _CHUNK):
            async with taken_in_time(request):
                await response.write(chunk)
    return response
