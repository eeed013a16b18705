"""The rows of stories."""

import json
import time
from dataclasses import dataclass, field

from kcpp.stories import files, nodes
from kcpp.stories.database import Db
from kcpp.stories.errors import MissingError
from kcpp.stories.reading import Json, compact
from kcpp.stories.records import Node, Story, StoryFields

_SUMMARIES = """SELECT id, kind, created, updated, json_extract(fields, '$.title') AS title,
    json_extract(fields, '$.pinned') AS pinned, json_extract(fields, '$.character') AS character,
    id IN (SELECT story FROM nodes WHERE writer = ?) AS writing FROM stories"""


@dataclass
class WholeStory:
    story: Story
    nodes: list[Node]
    scores: dict[str, list[Json]] = field(default_factory=dict)

    @property
    def file_ids(self) -> list[str]:
        return [*self.story.draft_files, *(each for node in self.nodes for each in node.files)]


def find(db: Db, story_id: str) -> Story | None:
    row = db.execute("SELECT id, kind, rev, created, updated, fields FROM stories WHERE id = ?", (story_id,)).fetchone()
    if not row:
        return None
    columns = dict(row)
    return Story(**json.loads(columns.pop("fields")), **columns)


def get(db: Db, story_id: str) -> Story:
    if not (story := find(db, story_id)):
        raise MissingError("This story does not exist, or was deleted for good")
    return story


def put(db: Db, story: Story) -> None:
    fields = story.model_dump_json(include=set(StoryFields.model_fields))
    deleted_at = time.time() if story.deleted else None
    db.execute(
        """INSERT INTO stories (id, kind, rev, created, updated, deleted_at, fields) VALUES (?, ?, ?, ?, ?, ?, ?)
        ON CONFLICT (id) DO UPDATE SET rev = excluded.rev, updated = excluded.updated, fields = excluded.fields,
            deleted_at = excluded.deleted_at, is_indexed = 0""",
        (story.id, story.kind, story.rev, story.created, story.updated, deleted_at, fields),
    )


def summaries(db: Db, deleted: bool = False) -> list[Json]:
    return _summaries(db, "(deleted_at IS NOT NULL) = ? ORDER BY pinned DESC, updated DESC", deleted)


def summary(db: Db, story_id: str) -> Json:
    return _summaries(db, "id = ?", story_id)[0]


def _summaries(db: Db, condition: str, value: object) -> list[Json]:
    rows = db.execute(f"{_SUMMARIES} WHERE {condition}", (nodes.THIS_PROCESS, value))
    return [dict(row) | {"pinned": bool(row["pinned"]), "writing": bool(row["writing"])} for row in rows]


def whole(db: Db, story_id: str, with_scores: bool = True) -> WholeStory:
    story, found = get(db, story_id), list(nodes.all_of(db, story_id).values())
    scored = [node.id for node in found if node.scored and with_scores]
    return WholeStory(story, found, {node_id: nodes.scores_of(db, story_id, node_id) for node_id in scored})


def opened(db: Db, story_id: str) -> Json:
    story, found = get(db, story_id), nodes.all_as_json(db, story_id)
    attached = [*story.draft_files, *(each for node in found for each in node.get("files", ()))]
    return {"story": story.model_dump(), "nodes": found, "files": files.described(db, attached)}


def add_whole(db: Db, given: WholeStory) -> None:
    story = given.story
    put(db, story)
    for node in given.nodes:
        status = "unfinished" if node.status == "writing" else node.status
        scores = given.scores.get(node.id, [])
        nodes.put(db, story, node.model_copy(update={"status": status, "scored": bool(scores)}))
        nodes.add_scores(db, story.id, node.id, scores)
    if story.leaf:
        nodes.get(db, story.id, story.leaf, "leaf")


def duplicate(db: Db, story_id: str, new_id: str) -> Json:
    if not find(db, new_id):
        copy, now = whole(db, story_id), time.time()
        title = f"{copy.story.title[:480] or 'Untitled'} (copy)"
        fresh = {"id": new_id, "rev": 1, "created": now, "updated": now, "deleted": False, "title": title}
        copy.story = copy.story.model_copy(update=fresh)
        add_whole(db, copy)
    return summary(db, new_id)


def last_cut(db: Db, story_id: str) -> Json:
    return dict(json.loads(db.execute("SELECT cut FROM stories WHERE id = ?", (story_id,)).fetchone()["cut"]))


def remember_cut(db: Db, story_id: str, cut: Json) -> None:
    db.execute("UPDATE stories SET cut = ? WHERE id = ?", (compact(cut), story_id))
