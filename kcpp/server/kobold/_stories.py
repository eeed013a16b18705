"""The routes for stories that the server keeps: the preloaded one, save slots and the shared one."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

from aiohttp import web
from pydantic import Field

from kcpp._errors import KcppError, RequestError
from kcpp._settings import Settings
from kcpp.engine.library import utf8
from kcpp.server.bodies import read_body
from kcpp.server.described import TEXT, described
from kcpp.server.errors import Failure, error_response
from kcpp.server.json_flags import blaming
from kcpp.server.kobold._flags import SharingFlags, StoryFlags
from kcpp.server.kobold._save_file import SLOTS, SaveFile
from kcpp.server.kobold._shared_story import SharedStory
from kcpp.server.state import STATE

routes = web.RouteTableDef()

_GROUP = "Kobold: stories"
_SHARED = web.AppKey("shared story", SharedStory)
_MOST_SAVE_MIB = 10
_MOST_SHARED_MIB = 3
_NO_SAVE_FILE = "This server keeps no saves; start it with --savedatafile"
_NO_MULTIPLAYER = "This server shares no story; start it with --multiplayer"
_STATUS = {"turn_major": 2, "turn_minor": 1, "idle": True, "data_format": "text"}

Result = TypeVar("Result")


class SlotField(Settings):
    slot: int = Field(0, ge=0, lt=SLOTS)
    """The slot's number."""


class SaveFields(Settings):
    slot: int = Field(ge=0, lt=SLOTS)
    """The slot's number."""
    title: str = Field("Untitled Save", max_length=1000)
    format: str = Field("", max_length=1000)
    """The client's name for the way that `data` is encoded."""
    data: str
    """At most 10 MiB, kept as it is. An empty text erases the slot."""


class SenderField(Settings):
    sender: str = Field("", max_length=1000)
    """A name by which the client tells itself from the others."""


class StatusFields(SenderField):
    senderbusy: bool = False
    """The sender is typing, so for 10 seconds the others see `idle: false`."""


class SharedStoryFields(SenderField):
    data: str
    """At most 3 MiB, kept as it is."""
    data_format: str = Field("", max_length=1000)
    full_update: bool = False
    """Raises `turn_major` and sets `turn_minor` to 1. Otherwise `turn_minor` rises."""


def setup(app: web.Application) -> None:
    app[_SHARED] = SharedStory()


def _limit(data: str, most_mib: int) -> None:
    if len(utf8(data)) > most_mib << 20:
        raise RequestError(f"should be at most {most_mib} MiB", "data")


@routes.get("/api/extra/preloadstory")
@described(_GROUP, gives={"prompt": "The ferry was late.", "actions": []})
async def preloaded_story(request: web.Request) -> web.Response:
    """The story of --preloadstory, or else an empty object."""
    state = request.app[STATE]
    return web.json_response(text=(state.current or state).flags[StoryFlags].story_json)


async def _on_save_file(request: web.Request, action: Callable[[SaveFile], Result]) -> Result:
    if not (save_file := request.app[STATE].flags[SharingFlags].save_file):
        raise RequestError(_NO_SAVE_FILE)
    try:
        with blaming("--savedatafile", save_file.path.name):
            return await asyncio.to_thread(action, save_file)
    except RequestError as error:
        raise KcppError(str(error)) from None


@routes.post("/api/extra/data/list")
@described(_GROUP, gives=["The ferry", *[""] * (SLOTS - 1)])
async def list_saves(request: web.Request) -> web.Response:
    """The title in each save slot; an empty slot has none. Needs --savedatafile."""
    return web.json_response(await _on_save_file(request, SaveFile.titles))


@routes.post("/api/extra/data/load")
@described(
    _GROUP,
    takes=[SlotField],
    example={"slot": 0},
    gives={"success": True, "data": {"title": "The ferry", "format": "text", "data": "The ferry was late."}},
)
async def load(request: web.Request) -> web.Response:
    """What a save slot holds. For an empty one, `success` is false."""
    try:
        number = SlotField.parse(await read_body(request, may_be_empty=True)).slot
        slot = await _on_save_file(request, lambda save_file: save_file.load(number))
    except RequestError as error:
        return error_response(400, str(error), error.field, success=False, data=None)
    return web.json_response({"success": slot is not None, "data": slot})


@routes.post("/api/extra/data/save")
@described(
    _GROUP,
    takes=[SaveFields],
    example={"slot": 0, "title": "The ferry", "format": "text", "data": "The ferry was late."},
    gives={"success": True, "error": ""},
)
async def save(request: web.Request) -> web.Response:
    """Fills or erases a save slot. The answer comes once it is on the disk."""
    try:
        fields = SaveFields.parse(await read_body(request))
        _limit(fields.data, _MOST_SAVE_MIB)
        slot = {"title": fields.title, "format": fields.format, "data": fields.data} if fields.data else None
        await _on_save_file(request, lambda save_file: save_file.save(fields.slot, slot))
    except KcppError as error:
        return _refusal(error)
    return web.json_response({"success": True, "error": ""})


def _refusal(error: KcppError) -> web.Response:
    """On these routes, clients show `error` as a text."""
    return error_response(Failure.of(error).status, str(error), success=False, error=str(error))


def _is_shared(request: web.Request) -> bool:
    return request.app[STATE].flags[SharingFlags].multiplayer


def _status(request: web.Request, sender: str) -> dict[str, Any]:
    story = request.app[_SHARED]
    is_idle = not (request.app[STATE].jobs.under_way or story.others_are_busy(sender))
    turns = {"turn_major": story.turn_major, "turn_minor": story.turn_minor}
    return turns | {"idle": is_idle, "data_format": story.data_format}


@routes.post("/api/extra/multiplayer/status")
@described(_GROUP, takes=[StatusFields], example={"sender": "Mara"}, gives=_STATUS)
async def shared_status(request: web.Request) -> web.Response:
    """The shared story's turn, and whether the model or anyone else is writing. Needs --multiplayer."""
    if not _is_shared(request):
        return web.json_response({"error": _NO_MULTIPLAYER})
    fields = StatusFields.parse(await read_body(request, may_be_empty=True))
    if fields.senderbusy:
        request.app[_SHARED].note_busy(fields.sender)
    return web.json_response(_status(request, fields.sender))


@routes.post("/api/extra/multiplayer/getstory")
@described(_GROUP, gives="The ferry was late.", media=[TEXT])
async def get_shared(request: web.Request) -> web.Response:
    """The shared story as it was sent, or nothing."""
    return web.Response(body=utf8(request.app[_SHARED].data), content_type=TEXT, charset="utf-8")


@routes.post("/api/extra/multiplayer/setstory")
@described(
    _GROUP,
    takes=[SharedStoryFields],
    example={"sender": "Mara", "data": "The ferry was late.", "data_format": "text", "full_update": True},
    gives={"success": True} | _STATUS,
)
async def set_shared(request: web.Request) -> web.Response:
    """Replaces the shared story."""
    try:
        if not _is_shared(request):
            raise RequestError(_NO_MULTIPLAYER)
        fields = SharedStoryFields.parse(await read_body(request))
        _limit(fields.data, _MOST_SHARED_MIB)
    except RequestError as error:
        return _refusal(error)
    request.app[_SHARED].update(fields.data, fields.data_format, fields.full_update)
    return web.json_response({"success": True} | _status(request, fields.sender))
