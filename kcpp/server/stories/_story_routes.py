"""The routes of stories."""

import time

from aiohttp import web

from kcpp.server.state import use_model
from kcpp.server.stories._http import ID, answer, body_as, query_text
from kcpp.server.stories._prompting import notes_on, prepare
from kcpp.server.stories._workspace import WORKSPACE
from kcpp.server.streams import EventStream
from kcpp.stories import changes, nodes, replies, retention, stories
from kcpp.stories.database import Db
from kcpp.stories.prompt.assembly import Material, material_at
from kcpp.stories.prompt.sections import sections_of
from kcpp.stories.reading import Json, compact
from kcpp.stories.records import Change, Count, Generate, Id, Node, Strict
from kcpp.stories.search import search

routes = web.RouteTableDef()

_STORY = f"/app/stories/{ID}"
_LIST_CHANGED = {"type": "stories"}


class _Copy(Strict):
    id: Id


class _Nodes(Strict):
    nodes: list[Id] | None = None


class _PromptQuery(Strict):
    leaf: Id | None = None
    at: Count | None = None
    draft: str = ""
    text: bool = True


@routes.get("/app/stories")
async def list_stories(request: web.Request) -> web.Response:
    deleted = request.query.get("deleted") == "1"
    return answer({"stories": await request.app[WORKSPACE].database.read(stories.summaries, deleted)})


@routes.get("/app/search")
async def search_stories(request: web.Request) -> web.Response:
    return answer({"results": await request.app[WORKSPACE].database.write(search, query_text(request, "q"))})


@routes.put(_STORY)
async def create_story(request: web.Request) -> web.Response:
    story_id, given = request.match_info["id"], await body_as(changes.NewStory, request)
    return answer(await request.app[WORKSPACE].write(lambda db: changes.create(db, story_id, given), _LIST_CHANGED))


@routes.get(_STORY)
async def open_story(request: web.Request) -> web.Response:
    return answer(await _opened(request, request.match_info["id"]))


async def _opened(request: web.Request, story_id: str) -> Json:
    workspace = request.app[WORKSPACE]
    opened = await workspace.database.read(stories.opened, story_id)
    workspace.bring_up_to_date(story_id, opened["nodes"])
    return opened


@routes.patch(_STORY)
async def change_story(request: web.Request) -> web.Response:
    story_id, change = request.match_info["id"], await body_as(Change, request)
    return answer(await request.app[WORKSPACE].change(lambda db: changes.apply(db, story_id, change), request.remote))


@routes.delete(_STORY)
async def delete_story_for_good(request: web.Request) -> web.Response:
    await request.app[WORKSPACE].write(
        lambda db: retention.delete_for_good(db, request.match_info["id"]), _LIST_CHANGED
    )
    return answer({})


@routes.post(f"{_STORY}/duplicate")
async def duplicate_story(request: web.Request) -> web.Response:
    story_id, copy = request.match_info["id"], await body_as(_Copy, request)
    summary = await request.app[WORKSPACE].write(lambda db: stories.duplicate(db, story_id, copy.id), _LIST_CHANGED)
    return answer({"story": summary})


@routes.post(f"{_STORY}/generate")
async def generate(request: web.Request) -> web.Response:
    story_id, order, workspace = request.match_info["id"], await body_as(Generate, request), request.app[WORKSPACE]
    return answer(await workspace.change(lambda db: replies.begin(db, story_id, order), request.remote))


@routes.post(f"{_STORY}/stop")
async def stop(request: web.Request) -> web.Response:
    named, workspace = (await body_as(_Nodes, request)).nodes, request.app[WORKSPACE]
    writing = workspace.replies_in(request.match_info["id"])
    await workspace.stop(reply for node_id, reply in writing.items() if named is None or node_id in named)
    return answer({})


@routes.post(f"{_STORY}/scores")
async def scores(request: web.Request) -> web.Response:
    story_id, named = request.match_info["id"], (await body_as(_Nodes, request)).nodes or []
    workspace = request.app[WORKSPACE]
    found = await workspace.database.read(lambda db: {each: nodes.scores_of(db, story_id, each) for each in named})
    for node_id, reply in workspace.replies_in(story_id).items():
        if (saved := found.get(node_id)) is not None:
            saved += [token for token in reply.unsaved_tokens if not saved or token["start"] >= saved[-1]["end"]]
    return answer({"scores": found})


@routes.post(f"{_STORY}/prompt")
async def preview_prompt(request: web.Request) -> web.Response:
    story_id, query = request.match_info["id"], await body_as(_PromptQuery, request)
    database = request.app[WORKSPACE].database
    material, reply = await database.read(_next_reply, story_id, query)
    served = await use_model(request)
    prepared = await prepare(served, database, material, reply)
    assembled, target = prepared.assembled, prepared.target
    sections = await sections_of(assembled, target.counter, notes_on(served).last_read.get(story_id, ()))
    preview = {
        "context": target.context,
        "reserved": target.reserved,
        "tokens": len(assembled.tokens) + assembled.suffix_tokens,
        "sections": sections if query.text else [section | {"text": ""} for section in sections],
        "oldest": assembled.oldest,
        "lore": [each.as_json() for each in assembled.lore],
        "last": next((node.stats for node in reversed(material.path) if node.stats), None),
    }
    return answer(preview)


def _next_reply(db: Db, story_id: str, query: _PromptQuery) -> tuple[Material, Node]:
    story = stories.get(db, story_id)
    material = material_at(db, story_id, query.leaf if "leaf" in query.model_fields_set else story.leaf)
    if query.draft or story.draft_files:
        draft = Node(
            id="draft", parent=None, role="user", text=query.draft, files=story.draft_files, created=time.time()
        )
        material.path.append(draft)
    return material, Node(id="reply", parent=None, role="assistant", text="", at=query.at, created=time.time())


@routes.get("/app/events", allow_head=False)
async def events(request: web.Request) -> web.StreamResponse:
    """The first event is the story as it stands, and the others follow from there with no gap."""
    workspace, story_id = request.app[WORKSPACE], query_text(request, "story") or None
    with workspace.hub.listening(story_id) as listener:
        news: list[Json] = [{"type": "ready"}]
        if story_id:
            news = [{"type": "opened"} | await _opened(request, story_id)]
            listener.forget_the_storys_events()
            news += [reply.progress for reply in workspace.replies_in(story_id).values() if reply.progress]
        async with EventStream(request) as stream:
            while True:
                await stream.write("".join(f"data: {compact(event)}\n\n" for event in news))
                if listener.is_closed and not listener.has_news:
                    break
                news = await listener.news()
    return stream.response
