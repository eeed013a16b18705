"""What a file holds, and how that joins the store: beside what is there, and never in its place."""

import hashlib
import json
import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from kcpp.stories import files, library, preferences, stories
from kcpp.stories.database import Db
from kcpp.stories.files import File
from kcpp.stories.items import Item, ItemContent, ItemKind
from kcpp.stories.reading import Json, compact, parse
from kcpp.stories.records import Node, Role, new_id
from kcpp.stories.stories import WholeStory

LONGEST_NAME = 200


@dataclass
class Bundle:
    format: str
    stories: Iterable[WholeStory] = ()
    items: list[Item] = field(default_factory=list)
    files: Iterable[File] = ()
    preferences: Json = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # on what was left out
    is_backup: bool = False
    character_name: str = ""  # a chat's, which the library may have a card for


def new_item(kind: ItemKind, name: str, data: Json, avatar: str | None = None) -> Item:
    """The same content gets the same id, so a card that is imported twice is there once."""
    item = parse(Item, {"kind": kind, "name": name[:LONGEST_NAME], "data": data, "avatar": avatar})
    item.id = _id_from(item.model_dump(include=set(ItemContent.model_fields)))
    return item


def append_node(nodes: list[Node], parent: Node | None, role: Role, text: str, **others: object) -> Node:
    fields = {"id": new_id(), "parent": parent and parent.id, "role": role, "text": text, "created": time.time()}
    nodes.append(parse(Node, fields | others))
    return nodes[-1]


def merge(db: Db, bundle: Bundle) -> Json:
    for file in bundle.files:
        files.add(db, file)
    items = {item.id: _merge_item(db, item, bundle.is_backup) for item in bundle.items}
    new_ids = {old_id: item.id for old_id, item in items.items()}
    added, known = [], 0
    for whole in bundle.stories:
        story = whole.story
        for name in ("character", "persona", "preset"):
            setattr(story, name, new_ids.get(getattr(story, name), getattr(story, name)))
        for named in (story.lorebooks, story.ban_lists):
            named[:] = [new_ids.get(each, each) for each in named]
        story.character = story.character or _character_named(db, bundle.character_name)
        if _give_a_free_id(db, whole, bundle.is_backup):
            files.require(db, whole.file_ids, "files")
            stories.add_whole(db, whole)
            added += [] if story.deleted else [stories.summary(db, story.id)]
        else:
            known += 1
    preferences.change(db, bundle.preferences | preferences.all_of(db))
    notes = bundle.notes + [f"{known} of its stories {'was' if known == 1 else 'were'} here already."] * bool(known)
    listed = [item.as_summary() for item in items.values() if not item.deleted]
    return {"format": bundle.format, "stories": added, "items": listed, "notes": notes}


def _id_from(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def _merge_item(db: Db, item: Item, is_backup: bool) -> Item:
    deleted = item.deleted and is_backup
    for item_id in (item.id, _id_from([item.id, item.name, item.data]), new_id()):
        if not (old := library.find(db, item_id)):
            break
        if old.has_content_of(item):
            return library.set_deleted(db, item_id, False) if old.deleted and not deleted else old
    return library.put(db, item.model_copy(update={"id": item_id, "deleted": deleted}))


def _character_named(db: Db, name: str) -> str | None:
    found = [each["id"] for each in library.summaries(db) if (each["kind"], each["name"]) == ("character", name)]
    return found[0] if name and len(found) == 1 else None


def _give_a_free_id(db: Db, whole: WholeStory, is_backup: bool) -> bool:
    """False for a backup's story that is here just as it was then."""
    story = whole.story
    if not is_backup:
        story.id, story.deleted, story.updated = new_id(), False, time.time()
    elif stories.find(db, story.id):
        if _content_of(stories.whole(db, story.id, with_scores=False)) == (content := _content_of(whole)):
            return False
        story.id, story.title = _id_from([story.id, content]), f"{story.title[:LONGEST_NAME]} (from backup)"
        return not stories.find(db, story.id)
    return True


def _content_of(whole: WholeStory) -> str:
    fields = whole.story.model_dump(exclude={"rev", "updated", "ui"})
    return compact([fields, [node.as_json() | {"status": ""} for node in whole.nodes]])
