"""A reply's life in the store: it is begun or continued, saved as it grows, and ended."""

import time
from collections.abc import Sequence

from kcpp._errors import RequestError
from kcpp.stories import nodes
from kcpp.stories.changes import Changed, Edit
from kcpp.stories.database import Db
from kcpp.stories.reading import Json
from kcpp.stories.records import Generate, NewNode, Node
from kcpp.stories.tree import units


def begin(db: Db, story_id: str, order: Generate) -> Changed:
    if bool(order.replies) == bool(order.continued) or len(set(order.replies)) < len(order.replies):
        raise RequestError("should be different new ids, unless `continue` names a node", "replies")
    edit = Edit(db, story_id, order.client, order.rev)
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


def _continue(edit: Edit, node_id: str) -> None:
    node = nodes.get(edit.db, edit.story.id, node_id, "continue")
    if edit.story.kind == "chat" and node.role != "assistant":
        raise RequestError("should be one of the model's messages", "continue")
    if edit.story.kind != "chat" and nodes.has_children(edit.db, edit.story.id, node_id):
        raise RequestError("names a node that later text builds on. Add a new reply instead", "continue")
    node.status, node.error = "writing", ""
    edit.put(node)
    edit.changed.begun.append(node)


def _add_replies(edit: Edit, order: Generate) -> None:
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


def save(db: Db, story_id: str, node_id: str, written: Json, tokens: Sequence[Json]) -> Changed | None:
    """`written` is the node's fields so far, and `tokens` its further scores. With a `status`, the reply has ended.

    None if the node is no longer this process's to write.
    """
    old = nodes.find(db, story_id, node_id)
    if not old or old.status != "writing":
        return None
    node = old.model_copy(update=written | {"scored": old.scored or bool(tokens)})
    edit = Edit(db, story_id)
    edit.put(node)
    if node.status == "writing":
        nodes.add_scores(db, story_id, node_id, tokens)
        db.execute("UPDATE stories SET is_indexed = 0 WHERE id = ?", (story_id,))
        return edit.changed
    nodes.replace_scores(db, story_id, node_id, [*nodes.scores_of(db, story_id, node_id), *tokens])
    return edit.finish()
