"""SillyTavern's chats: a line of JSON about the chat, and then one for each message."""

from typing import Any

from kcpp.stories.formats.bundle import LONGEST_NAME, Bundle, append_node
from kcpp.stories.formats.loose import Fields
from kcpp.stories.reading import parse
from kcpp.stories.records import Node, Role, Story
from kcpp.stories.stories import WholeStory


def looks_like_a_chat(lines: Any) -> bool:
    return isinstance(lines, list) and any(
        isinstance(line, dict) and ("chat_metadata" in line or {"mes", "is_user"} <= line.keys()) for line in lines[:2]
    )


def read_chat(lines: list[Any], name: str) -> Bundle:
    messages = [Fields(line, f"line {number}") for number, line in enumerate(lines, 1)]
    about = Fields(None, "") if "mes" in messages[0].rest else messages.pop(0)
    bundle = Bundle("SillyTavern chat")
    speakers = {str(each.rest.get("name")) for each in messages if _role_of(each) == "assistant"}
    nodes: list[Node] = []
    last = None
    for message in messages:
        role, speaker, text, extra = (
            _role_of(message),
            message.text("name"),
            message.text("mes"),
            message.inner("extra"),
        )
        if extra.take("image", "file", "media", "files") and not bundle.notes:
            bundle.notes.append("Its pictures and attached files were left out.")
        shared = {"hidden": message.switch("is_system"), "name": speaker * (len(speakers) > 1 and role == "assistant")}
        swipes = message.texts("swipes", separator=None)
        chosen = swipes.index(text) if text in swipes else len(swipes)  # an edit is not always among the swipes
        siblings = [
            append_node(nodes, last, role, each, **shared) for each in [*swipes[:chosen], text, *swipes[chosen + 1 :]]
        ]
        last = siblings[chosen]
        last.reasoning = extra.text("reasoning")
    metadata = about.inner("chat_metadata")
    fields = {
        "kind": "chat",
        "title": name[:LONGEST_NAME],
        "leaf": last and last.id,
        "note": metadata.text("note_prompt"),
    }
    story = parse(Story, fields | ({} if (depth := metadata.count("note_depth")) is None else {"note_depth": depth}))
    bundle.stories = [WholeStory(story, nodes)]
    bundle.character_name = speakers.pop() if len(speakers) == 1 else ""
    return bundle


def _role_of(message: Fields) -> Role:
    extra = message.rest.get("extra")
    if isinstance(extra, dict) and extra.get("type") in ("narrator", "comment"):
        return "system"
    return "user" if str(message.rest.get("is_user")).lower() == "true" else "assistant"
