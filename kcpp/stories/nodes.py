"""The rows of nodes, and of their tokens' scores."""

import json
import secrets
import sqlite3
import zlib
from collections.abc import Sequence

from kcpp._errors import RequestError
from kcpp.stories.database import Db
from kcpp.stories.errors import UnreadableRowError
from kcpp.stories.reading import Json, compact
from kcpp.stories.records import Node, Story
from kcpp.stories.tree import spliced, split_at, units

# A reply that any other process was writing reads as unfinished, so a crash needs no repair.
THIS_PROCESS = secrets.token_hex(8)

_MOST_TOKENS_SHARED_BY_A_PICK = 4
_COLUMNS = "id, parent, text, writer, details"
_NUMBER = "(SELECT number FROM nodes WHERE story = ? AND id = ?)"


def all_of(db: Db, story_id: str) -> dict[str, Node]:
    """Oldest first, which puts parents before their children."""
    return {each["id"]: Node(**each) for each in all_as_json(db, story_id)}


def all_as_json(db: Db, story_id: str) -> list[Json]:
    return list(map(_json_in, db.execute(f"SELECT {_COLUMNS} FROM nodes WHERE story = ? ORDER BY number", (story_id,))))


def flattened(db: Db, story_id: str, leaf: str | None) -> Node:
    """A story's path as one node, with the `stats` of its newest reply. Typing makes too many nodes to build each."""
    query = """SELECT id, parent, json_extract(details, '$.at'), json_extract(details, '$.remove'), text,
        json_extract(details, '$.stats') FROM nodes WHERE story = ? ORDER BY number DESC"""
    edits, newest_stats = [], None
    for node_id, parent, at, remove, text, stats in db.execute(query, (story_id,)):
        if node_id == leaf:
            edits.append((at, remove or 0, text))
            leaf, newest_stats = parent, newest_stats or stats
    stats = newest_stats and json.loads(newest_stats)
    return Node(id="all", parent=None, role="user", text=spliced(reversed(edits)), created=0, stats=stats)


def find(db: Db, story_id: str, node_id: str) -> Node | None:
    row = db.execute(f"SELECT {_COLUMNS} FROM nodes WHERE story = ? AND id = ?", (story_id, node_id)).fetchone()
    return Node(**_json_in(row)) if row else None


def get(db: Db, story_id: str, node_id: str, field: str) -> Node:
    if not (node := find(db, story_id, node_id)):
        raise RequestError(f"this story has no node {node_id}", field)
    return node


def has_children(db: Db, story_id: str, node_id: str) -> bool:
    return bool(db.execute("SELECT 1 FROM nodes WHERE story = ? AND parent = ?", (story_id, node_id)).fetchone())


def put(db: Db, story: Story, node: Node) -> None:
    """Adds the node or writes it anew. One with the status `writing` is then this process's."""
    details = {name: value for name, value in node.as_json().items() if name not in ("id", "parent", "text")}
    writer = THIS_PROCESS if node.status == "writing" else None
    text = node.text.replace("\0", "\ufffd")  # so that a NUL is a sign of damage
    db.execute(
        """INSERT INTO nodes (story, id, parent, length, writer, details, text) VALUES (?, ?, ?, ?, ?, ?, ?)
        ON CONFLICT (story, id) DO UPDATE SET length = excluded.length, writer = excluded.writer,
            details = excluded.details, text = excluded.text, is_indexed = 0""",
        (story.id, node.id, node.parent, _length_at(db, story, node), writer, compact(details), text),
    )


def _length_at(db: Db, story: Story, node: Node) -> int:
    before = 0
    if node.parent:
        row = db.execute("SELECT length FROM nodes WHERE story = ? AND id = ?", (story.id, node.parent)).fetchone()
        if not row:
            raise RequestError(f"this story has no node {node.parent}", "parent")
        before = row["length"]
    if story.kind == "chat":
        if node.at is not None or node.remove:
            raise RequestError("is for stories, not for chats", "at")
        return 0
    if (before if node.at is None else node.at) + node.remove > before:
        raise RequestError(f"with `remove`, reaches past the end of a text of length {before}", "at")
    return before - node.remove + units(node.text)


def _json_in(row: sqlite3.Row) -> Json:
    node_id, parent, text, writer, details = row
    if "\0" in text:  # SQLite does not notice when the last page of a long value is zeroed
        raise UnreadableRowError
    node = {"id": node_id, "parent": parent, "text": text, **json.loads(details)}
    if node.get("status") == "writing" and writer != THIS_PROCESS:
        node["status"] = "unfinished"
    return node


def scores_of(db: Db, story_id: str, node_id: str) -> list[Json]:
    rows = db.execute(f"SELECT tokens FROM scores WHERE node = {_NUMBER} ORDER BY rowid", (story_id, node_id))
    return [token for (packed,) in rows for token in json.loads(zlib.decompress(packed))]


def add_scores(db: Db, story_id: str, node_id: str, tokens: Sequence[Json]) -> None:
    if tokens:
        packed = zlib.compress(compact(tokens).encode())
        db.execute(f"INSERT INTO scores VALUES ({_NUMBER}, ?)", (story_id, node_id, packed))


def replace_scores(db: Db, story_id: str, node_id: str, tokens: Sequence[Json]) -> None:
    db.execute(f"DELETE FROM scores WHERE node = {_NUMBER}", (story_id, node_id))
    add_scores(db, story_id, node_id, tokens)


def scores_that_hold(db: Db, story_id: str, node: Node, text: str) -> list[Json]:
    """The node's scores for as far as `text` starts like its own, and one for an alternative that ends `text`."""
    shared = next((i for i, (ours, theirs) in enumerate(zip(node.text, text, strict=False)) if ours != theirs), None)
    end = units(node.text[: len(text) if shared is None else shared])
    tokens = [token for token in scores_of(db, story_id, node.id) if token["start"] <= end]
    for index, token in list(enumerate(tokens))[: -_MOST_TOKENS_SHARED_BY_A_PICK - 1 : -1]:
        rest = split_at(text, token["start"])[1]
        if rest and (picked := next((each for each in token["top"] if each["text"] == rest), None)):
            chances = {name: value for name, value in picked.items() if name != "text"}
            return [*tokens[:index], {"start": token["start"], "end": units(text), "top": token["top"]} | chances]
    return [token for token in tokens if token["end"] <= end]
