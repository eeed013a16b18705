"""The rows of the library's items."""

import functools
import json
import time

from kcpp._errors import RequestError
from kcpp._paths import resource_folder
from kcpp.stories import files
from kcpp.stories.database import Db
from kcpp.stories.errors import ConflictError, MissingError
from kcpp.stories.items import BUILT_IN_PREFIX, Item, ItemChange, ItemContent
from kcpp.stories.reading import Json, compact
from kcpp.stories.records import StoryFields


@functools.cache
def _built_in() -> dict[str, Item]:
    presets = json.loads((resource_folder() / "presets.json").read_text(encoding="utf-8"))
    items = [
        Item(id=BUILT_IN_PREFIX + name.lower().replace(" ", "-"), kind="preset", name=name, data=data, updated=0)
        for name, data in presets.items()
    ]
    return {item.id: item for item in items}


def summaries(db: Db) -> list[Json]:
    own = [json.loads(row["summary"]) for row in db.execute("SELECT summary FROM items WHERE deleted_at IS NULL")]
    return [*(item.as_summary() for item in _built_in().values()), *sorted(own, key=lambda it: it["name"].casefold())]


def own_items(db: Db) -> list[Item]:
    return [Item.model_validate_json(row["item"]) for row in db.execute("SELECT item FROM items")]


def find(db: Db, item_id: str) -> Item | None:
    """A deleted item too, since stories may still use it."""
    row = db.execute("SELECT item FROM items WHERE id = ?", (item_id,)).fetchone()
    return Item.model_validate_json(row["item"]) if row else _built_in().get(item_id)


def get(db: Db, item_id: str) -> Item:
    if not (item := find(db, item_id)):
        raise MissingError("The library has no such item")
    return item


def used_by(db: Db, story: StoryFields) -> dict[str, Item]:
    return {item.id: item for item_id in story.item_ids if (item := find(db, item_id))}


def put(db: Db, item: Item, client: str = "") -> Item:
    if item.id.startswith(BUILT_IN_PREFIX):
        raise RequestError("A built-in preset cannot be changed. Save a copy under another name")
    files.require(db, filter(None, [item.avatar]), "avatar")
    row = (item.id, client, time.time() if item.deleted else None, compact(item.as_summary()), item.model_dump_json())
    db.execute("INSERT OR REPLACE INTO items VALUES (?, ?, ?, ?, ?)", row)
    return item


def save(db: Db, item_id: str, change: ItemChange) -> Item:
    old = find(db, item_id)
    if old and old.kind != change.kind:
        raise RequestError(f"should stay {old.kind}", "kind")
    if old and old.has_content_of(change) and not old.deleted:
        return old
    is_anothers = db.execute("SELECT 1 FROM items WHERE id = ? AND client != ?", (item_id, change.client)).fetchone()
    if old and is_anothers and old.rev > change.rev:
        raise ConflictError(old.rev, {"item": old.as_json()})
    content = {name: getattr(change, name) for name in ItemContent.model_fields}
    return put(db, Item(id=item_id, rev=old.rev + 1 if old else 1, **content), change.client)


def set_deleted(db: Db, item_id: str, deleted: bool) -> Item:
    row = db.execute("SELECT client FROM items WHERE id = ?", (item_id,)).fetchone()
    return put(db, get(db, item_id).model_copy(update={"deleted": deleted}), row["client"] if row else "")
