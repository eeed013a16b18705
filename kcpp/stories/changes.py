"""Changes to a story. None destroys a node's text, each is safe to repeat, and none overwrites another's unseen."""

import json
import textwrap
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from kcpp._errors import RequestError
from kcpp.stories import files, library, nodes, stories
from kcpp.stories.database import Db
from kcpp.stories.errors import ConflictError
from kcpp.stories.prompt.cast import Cast
from kcpp.stories.reading import Json, compact, parse
from kcpp.stories.records import (
    PROSE_DEFAULTS,
    Change,
    Generate,
    Kind,
    NewNode,
    Node,
    NodeUpdate,
    Story,
    StoryFields,
    new_id,
)
from kcpp.stories.tree import units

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


class _Edit:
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
        preferred = parse(StoryFields, library.preferences(db).get("new_story", {}))
        fields = {} if given.kind == "chat" else dict(PROSE_DEFAULTS)
        sampler = fields.get("sampler", {}) | preferred.sampler
        fields |= preferred.model_dump(exclude_unset=True, exclude={"leaf", "deleted"}) | {"sampler": sampler}
        stories.put(db, parse(Story, fields | {"id": story_id, "kind": given.kind}))
        edit = _Edit(db, story_id, given.client)
        edit.apply(given)
        if given.kind == "chat" and not given.add:
            _greet(edit)
        edit.finish()
    return stories.opened(db, story_id)


def _greet(edit: _Edit) -> None:
    cast = Cast.of(edit.story, library.used_by(edit.db, edit.story))
    for text in cast.greetings:
        greeting = Node(id=new_id(), parent=None, role="assistant", text=text, created=time.time())
        edit.add(greeting)
        edit.set("leaf", edit.story.leaf or greeting.id)
    if cast.character and not edit.story.title:
        edit.set("title", cast.character_name)


def apply(db: Db, story_id: str, change: Change) -> Changed:
    edit = _Edit(db, story_id, change.client, change.rev)
    edit.apply(change)
    return edit.finish()


def begin_replies(db: Db, story_id: str, order: Generate) -> Changed:
    if bool(order.replies) == bool(order.continued) or len(set(order.replies)) < len(order.replies):
        raise RequestError("should be different new ids, unless `continue` names a node", "replies")
    edit = _Edit(db, story_id, order.client, order.rev)
    if repeated := _begun_before(db, story_id, order):
        return Changed(edit.story, order.client, nodes={node.id: node for node in repeated})
    edit.apply(order)
    if order.continued:
        _continue(edit, order.continued)
    else:
        _add_replies(edit, order)
    return edit.finish()


def _begun_before(db: Db, story_id: str, order: Generate) -> list[Node]:
    if not order.continued:
        if not any(found := [nodes.find(db, story_id, each) for each in order.replies]):
            return []
        return [node for node in (*(nodes.find(db, story_id, each.id) for each in order.add), *found) if node]
    node = nodes.find(db, story_id, order.continued)
    return [node] if node and (node.status == "writing" or order.length not in (None, units(node.text))) else []


def _continue(edit: _Edit, node_id: str) -> None:
    node = nodes.get(edit.db, edit.story.id, node_id, "continue")
    if edit.story.kind == "chat" and node.role != "assistant":
        raise RequestError("should be one of the model's messages", "continue")
    if edit.story.kind != "chat" and nodes.has_children(edit.db, edit.story.id, node_id):
        raise RequestError("names a node that later text builds on. Add a new reply instead", "continue")
    node.status, node.error = "writing", ""
    edit.put(node)
    edit.changed.begun.append(node)


def _add_replies(edit: _Edit, order: Generate) -> None:
    db, story = edit.db, edit.story
    parent = order.parent if "parent" in order.model_fields_set else story.leaf
    source = nodes.get(db, story.id, order.scores_from, "scores_from") if order.scores_from else None
    scores = nodes.scores_that_hold(db, story.id, source, order.text) if source else []
    for reply_id in order.replies:
        if nodes.find(db, story.id, reply_id):
            raise RequestError("should not share an id with `add`", "replies")
        start = NewNode(id=reply_id, parent=parent, role="assistant", text=order.text, at=order.at, remove=order.remove)
        start.reasoning = source.reasoning if source else ""
        node = Node(**vars(start), created=time.time(), status="writing", scored=bool(scores))
        edit.add(node)
        nodes.add_scores(db, story.id, reply_id, scores)
        edit.changed.begun.append(node)
    edit.set("leaf", order.replies[0])


def save_reply(db: Db, story_id: str, node_id: str, written: Json, tokens: Sequence[Json]) -> Changed | None:
    """`written` is the node's fields so far, and `tokens` its further scores. With a `status`, the reply has ended.

    None if the node is no longer this process's to write.
    """
    old = nodes.find(db, story_id, node_id)
    if not old or old.status != "writing":
        return None
    node = old.model_copy(update=written | {"scored": old.scored or bool(tokens)})
    edit = _Edit(db, story_id)
    edit.put(node)
    if node.status == "writing":
        nodes.add_scores(db, story_id, node_id, tokens)
        db.execute("UPDATE stories SET is_indexed = 0 WHERE id = ?", (story_id,))
        return edit.changed
    nodes.replace_scores(db, story_id, node_id, [*nodes.scores_of(db, story_id, node_id), *tokens])
    return edit.finish()
