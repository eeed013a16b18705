"""Files in other programs' formats, and shorthands for the store."""

import base64
import io
import json

from kcpp.stories import changes, nodes, stories
from kcpp.stories.formats import png
from kcpp.stories.formats.importing import import_file
from kcpp.stories.records import Change
from kcpp.stories.tree import path_to
from tests.support.app_client import new_id

PICTURE = png.plain_picture(2, 2, b"\x10\x20\x30")
V1_CARD = {
    "name": "Zoë",
    "description": "{{char}} keeps the lighthouse.\nShe dislikes gulls.",
    "personality": "dry",
    "scenario": "A storm",
    "first_mes": "Come in, <USER>.",
    "mes_example": "<START>\n{{user}}: Tea?\n{{char}}: Always.",
}
CARD_ENTRY = {
    "keys": ["lamp"],
    "secondary_keys": ["oil"],
    "selective": True,
    "content": "The lamp burns whale oil.",
    "enabled": True,
    "insertion_order": 7,
    "position": "before_char",
    "priority": 3,
    "extensions": {"position": 4, "depth": 1, "probability": 50, "selectiveLogic": 2, "colour": "red"},
}
V2_CARD = {
    "spec": "chara_card_v2",
    "spec_version": "2.0",
    "shelf": "top",
    "data": V1_CARD
    | {
        "alternate_greetings": ["Wipe your feet."],
        "tags": None,
        "character_version": 1.5,
        "extensions": {"voice": {"pitch": 2}},
        "shoe_size": 38,
        "character_book": {"name": "The rock", "token_budget": 300, "entries": [CARD_ENTRY]},
    },
}
WORLD_INFO = {
    "entries": {
        "0": {"key": ["tide"], "keysecondary": ["moon"], "selective": True, "selectiveLogic": 3, "order": 5}
        | {"comment": "Tides", "content": "Twice a day.", "position": "0", "disable": True, "scanDepth": None},
        "1": {"key": [], "content": "It is winter.", "constant": True, "position": 4, "depth": 0, "sticky": 2},
    }
}
LITE_STORY = {
    "gamestarted": True,
    "prompt": "It began",
    "actions": [" at night.[<|d|abc|d|>]", "\nThé end."],
    "memory": "A coast.",
    "authorsnote": "Be brief",
    "anotetemplate": "[Author's note: <|>]",
    "anotestr": 480,
    "worldinfo": [
        {"key": "sea, ocean", "keysecondary": "salt", "keyanti": "lake", "content": "Cold.", "selective": True}
    ],
    "wisearchdepth": "0",
    "extrastopseq": "THE END||$||\\n\\n",
    "tokenbans": "shivers||$||testament",
    "savedsettings": {"opmode": "1", "temperature": "0.7", "typ_s": 0.9, "top_p": 7, "max_context_length": 1024},
}
TAVERN_LINES = [
    {"user_name": "Ada", "character_name": "Zoë", "chat_metadata": {"note_prompt": "Storm", "note_depth": 1}},
    {"name": "Ada", "is_user": True, "mes": "Hello"},
    {"name": "Zoë", "is_user": False, "mes": "Two", "swipes": ["One", "Two"], "extra": {"reasoning": "Hm"}},
    {"name": "Ada", "is_user": True, "is_system": True, "mes": "Aside"},
]
TAVERN_CHAT = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in TAVERN_LINES)


def png_card(**cards):
    return png.with_texts(
        PICTURE, (), {key: base64.b64encode(json.dumps(each).encode()) for key, each in cards.items()}
    )


def take_in(store, name, content, key=""):
    content = content if isinstance(content, str | bytes) else json.dumps(content)
    return store(import_file, name, io.BytesIO(content.encode() if isinstance(content, str) else content), key)


def create(store, kind="chat", add=(), **fields):
    leaf = {"leaf": add[-1]["id"]} if add else {}
    given = changes.NewStory(client="first", kind=kind, add=add, set=leaf | fields)
    return store(changes.create, new_id(), given)["story"]["id"]


def change(store, story_id, client="first", rev=1_000_000, **given):
    return store(changes.apply, story_id, Change(client=client, rev=rev, **given))


def path_of(store, story_id):
    whole = store(stories.whole, story_id)
    return path_to(whole.story.leaf, {node.id: node for node in whole.nodes})


def text_of(store, story_id):
    return store(nodes.flattened, story_id, store(stories.get, story_id).leaf).text


def contents(store):
    return store(lambda db: list(db.iterdump()))
