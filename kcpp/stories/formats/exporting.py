"""A story or an item as a file."""

import json
from dataclasses import dataclass

from kcpp._errors import RequestError
from kcpp.stories import files, library, nodes, stories
from kcpp.stories.database import Db
from kcpp.stories.formats import cards, lorebooks, own
from kcpp.stories.items import Lorebook
from kcpp.stories.prompt.cast import Cast
from kcpp.stories.records import Story
from kcpp.stories.tree import path_to

_TYPES = {".json": "application/json", ".png": "image/png", ".md": "text/markdown", ".txt": "text/plain"}


@dataclass(frozen=True)
class Export:
    name: str
    suffix: str
    data: bytes

    @property
    def type(self) -> str:
        return _TYPES[self.suffix] + ("" if self.suffix == ".png" else "; charset=utf-8")


def export_story(db: Db, story_id: str, form: str) -> Export:
    story = stories.get(db, story_id)
    if form == "json":
        return Export(story.title, ".json", own.export_story(db, story_id))
    if form not in ("markdown", "text"):
        raise RequestError("should be json, markdown or text", "format")
    heading = f"# {story.title}\n\n" if form == "markdown" and story.title else ""
    if story.kind == "chat":
        text = _transcript(db, story, "## {}\n" if form == "markdown" else "{}:")
    else:
        text = nodes.flattened(db, story_id, story.leaf).text
    return Export(story.title, ".md" if form == "markdown" else ".txt", (heading + text).encode())


def _transcript(db: Db, story: Story, heading: str) -> str:
    cast = Cast.of(story, library.used_by(db, story))
    names = {"user": cast.user_name, "assistant": cast.character_name, "system": "System"}
    messages = []
    for node in path_to(story.leaf, nodes.all_of(db, story.id)):
        lines = [f"[Attached: {file['name']}]" for file in files.described(db, node.files).values()]
        if not node.removed and (lines or node.text):
            messages.append("\n".join([heading.format(node.name or names[node.role]), *lines, node.text]) + "\n")
    return "\n".join(messages)


def export_item(db: Db, item_id: str, form: str) -> Export:
    item = library.get(db, item_id)
    if form == "png" and item.kind == "character":
        return Export(item.name, ".png", cards.as_png_card(item, files.get(db, item.avatar) if item.avatar else None))
    if form != "json":
        raise RequestError("should be json, or png for a character", "format")
    if item.kind not in ("character", "lorebook"):
        return Export(item.name, ".json", own.export_item(db, item).encode())
    is_a_card = item.kind == "character"
    written = (
        cards.as_card(item) if is_a_card else lorebooks.as_world_info(item.name, Lorebook.model_validate(item.data))
    )
    return Export(item.name, ".json", json.dumps(written, ensure_ascii=False, indent=2).encode())
