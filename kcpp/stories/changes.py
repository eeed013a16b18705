"""Changes to a story. None destroys a node's text, each is safe to repeat, and none overwrites another's unseen."""

import json
import textwrap
import time
from dataclasses import dataclass, field
from typing import Any

from kcpp._errors import RequestError
from kcpp.stories import files, library, nodes, preferences, stories
from kcpp.stories.database import Db
from kcpp.stories.errors import ConflictError
from kcpp.stories.prompt.cast import Cast
from kcpp.stories.reading import Json, compact, parse
from kcpp.stories.records import (
    PROSE_DEFAULTS,
    Change,
    Kind,
    Node,
    NodeUpdate,
    Story,
    StoryFields,
    new_id,
)

_TITLE_LENGTH = 60
_BUSY = "is still being written. Stop it first"


class NewStory(Change):
    kind: Kind


@dataclass
class Changed:
    story: Story
    client: str
    fields: Json = field(default_factory=dict)
    nodes: dict[str, Node] = field(default_factory=dict)
    files: dict[str, Json] = field(default_factory=dict)
    begun: list[Node] = field(default_factory=list)  # the replies that are now to be generated

    def as_json(self) -> Json:
        changed = [node.as_json() for node in self.nodes.values()]
        return {"rev": self.story.rev, "client": self.client, "set": self.fields, "nodes": changed, "files": self.files}


class Edit:
    def __init__(self, db: Db, story_id: str, client: str = "", seen: int = 0) -> None:
        self.db, self.story = db, stories.get(db, story_id)
        self.changed = Changed(self.story, client)
        self._seen = seen
        self._stamps = json.loads(db.execute("SELECT stamps FROM stories WHERE id = ?", (story_id,)).fetchone()[0])
        self._conflicts: Json = {}

    def apply(self, change: Change) -> None:
        for node in change.add:
            if not nodes.find(self.db, self.story.id, node.id):
                self.add(Node(**vars(node), created=time.time()))
        for update in change.update:
            self._update(update)
        for name in change.set.model_fields_set:
            self.set(name, getattr(change.set, name))

    def set(self, name: str, value: Any) -> None:
        if value == (old := getattr(self.story, name)):
            return
        if name == "leaf" and value:
            nodes.get(self.db, self.story.id, value, "leaf")
        if name == "draft_files":
            files.require(self.db, value, name)
        if name != "ui":
            self._stamp(name, old)
        self._assign(name, value)

    def add(self, node: Node) -> None:
        files.require(self.db, node.files, "files")
        if self.story.kind != "chat" and node.parent:
            # A child's offsets rest on its parent's text, so that must never grow again, in any process.
            parent = nodes.get(self.db, self.story.id, node.parent, "parent")
            if parent.status == "writing":
                raise RequestError(_BUSY, "parent")
            if parent.status == "unfinished":
                nodes.put(self.db, self.story, parent)
        self.put(node)

    def put(self, node: Node) -> None:
        nodes.put(self.db, self.story, node)
        self.changed.nodes[node.id] = node

    def finish(self) -> Changed:
        story, changed = self.story, self.changed
        if self._conflicts:
            raise ConflictError(story.rev, self._conflicts)
        if changed.nodes:
            self._assign("updated", time.time())
        if changed.nodes and not story.title and (title := self._title()):
            self._assign("title", title)
        if changed.fields:
            story.rev += 1
            stories.put(self.db, story)
            self.db.execute("UPDATE stories SET stamps = ? WHERE id = ?", (compact(self._stamps), story.id))
        attached = [each for node in changed.nodes.values() for each in node.files]
        changed.files = files.described(self.db, [*attached, *changed.fields.get("draft_files", ())])
        return changed

    def _assign(self, name: str, value: Any) -> None:
        setattr(self.story, name, value)
        self.changed.fields[name] = value

    def _stamp(self, name: str, old: Any) -> None:
        rev, client = self._stamps.get(name, (0, ""))
        if rev > self._seen and client != self.changed.client:
            self._conflicts[name] = old
        self._stamps[name] = (self.story.rev + 1, self.changed.client)

    def _update(self, update: NodeUpdate) -> None:
        if self.story.kind != "chat":
            raise RequestError("is for chats. A story is edited by adding a node", "update")
        old = nodes.get(self.db, self.story.id, update.id, "update")
        node = old.model_copy(update=update.model_dump(exclude_none=True))
        if node.text != old.text:
            if old.status == "writing":
                raise RequestError(_BUSY, "update")
            self._stamp(f"node:{node.id}", old.as_json())
            scores = nodes.scores_that_hold(self.db, self.story.id, old, node.text)
            nodes.replace_scores(self.db, self.story.id, node.id, scores)
            node.earlier, node.scored = [*old.earlier, old.text], bool(scores)
        if node != old:
            self.put(node)

    def _title(self) -> str:
        """A chat is named after its first question. A story waits until it has a line, or a reply, to be named by."""
        added = self.changed.nodes.values()
        if self.story.kind == "chat":
            return title_from(next((node.text for node in added if node.role == "user"), ""))
        text = nodes.flattened(self.db, self.story.id, self.story.leaf).text.lstrip()
        is_settled = len(text) > _TITLE_LENGTH or "\n" in text or any(node.role == "assistant" for node in added)
        return title_from(text) if is_settled else ""


def title_from(text: str) -> str:
    line = text.lstrip("#>*-= \t\n").partition("\n")[0][: 2 * _TITLE_LENGTH]
    short = textwrap.shorten(line, _TITLE_LENGTH, placeholder="…")
    return line[:_TITLE_LENGTH] + "…" if short == "…" else short


def create(db: Db, story_id: str, given: NewStory) -> Json:
    if not stories.find(db, story_id):
        preferred = _without_deleted_items(db, parse(StoryFields, preferences.all_of(db).get("new_story", {})))
        fields = {} if given.kind == "chat" else dict(PROSE_DEFAULTS)
        sampler = fields.get("sampler", {}) | preferred.sampler
        left_out = {"leaf", "deleted"} | (set() if given.kind == "chat" else {"system_prompt"})
        fields |= preferred.model_dump(exclude_unset=True, exclude=left_out) | {"sampler": sampler}
        stories.put(db, parse(Story, fields | {"id": story_id, "kind": given.kind}))
        edit = Edit(db, story_id, given.client)
        edit.apply(given)
        if given.kind == "chat" and not given.add:
            _greet(edit)
        edit.finish()
    return stories.opened(db, story_id)


def _without_deleted_items(db: Db, fields: StoryFields) -> StoryFields:
    kept = {item.id for item in library.used_by(db, fields).values() if not item.deleted}
    single = {name: None for name in ("character", "persona", "preset") if getattr(fields, name) not in kept}
    lists = {name: [each for each in getattr(fields, name) if each in kept] for name in ("lorebooks", "ban_lists")}
    return fields.model_copy(update=single | lists)


def _greet(edit: Edit) -> None:
    cast = Cast.of(edit.story, library.used_by(edit.db, edit.story))
    for text in cast.greetings:
        greeting = Node(id=new_id(), parent=None, role="assistant", text=text, created=time.time())
        edit.add(greeting)
        edit.set("leaf", edit.story.leaf or greeting.id)
    if cast.character and not edit.story.title:
        edit.set("title", cast.character_name)


def apply(db: Db, story_id: str, change: Change) -> Changed:
    edit = Edit(db, story_id, change.client, change.rev)
    edit.apply(change)
    return edit.finish()
