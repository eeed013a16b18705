"""Character cards: V1, V2 and V3, as JSON or inside a PNG."""

import base64
import binascii
import hashlib
from typing import Any

from kcpp._errors import RequestError
from kcpp.stories.files import File, media_type
from kcpp.stories.formats import png
from kcpp.stories.formats.bundle import Bundle, new_item
from kcpp.stories.formats.loose import Fields
from kcpp.stories.formats.lorebooks import as_card_book, read_lorebook
from kcpp.stories.items import Character, Item
from kcpp.stories.reading import Json, compact, json_in, text_in

_KEYWORDS = ("ccv3", "chara")  # the first wins
# With the names that they had before V1.
_V1_FIELDS = {
    "description": "char_persona",
    "personality": "personality",
    "scenario": "world_scenario",
    "first_mes": "char_greeting",
    "mes_example": "example_dialogue",
}
_V2_TEXTS = ("system_prompt", "post_history_instructions", "creator_notes", "creator", "character_version", "nickname")
_AROUND = "around_data"  # what a card had beside its `data`
_PICTURE_SIZE = (400, 600)


def looks_like_a_card(given: Any) -> bool:
    if not isinstance(given, dict):
        return False
    is_named = bool({"name", "char_name"} & given.keys())
    has_a_voice = bool({"first_mes", "char_greeting", "personality", "char_persona", "mes_example"} & given.keys())
    return str(given.get("spec")).startswith("chara_card") or (is_named and has_a_voice)


def read_card(given: Any, fallback_name: str, picture: bytes | None = None) -> Bundle:
    around = Fields(given, "the card")
    if "spec" in around.rest and not isinstance(around.rest.get("data"), dict):
        raise RequestError("the card has no `data`")
    card = around.inner("data") if "data" in around.rest else around
    bundle = Bundle("character card")
    name = card.text("name", "char_name").strip() or fallback_name
    known: Json = {field: card.text(field, older) for field, older in _V1_FIELDS.items()}
    known |= {field: card.text(field) for field in _V2_TEXTS}
    known |= {"alternate_greetings": card.texts("alternate_greetings", separator=None), "tags": card.texts("tags")}
    book = card.take("character_book")
    known |= {"extensions": card.inner("extensions").rest, "book": read_lorebook(book, bundle.notes) if book else None}
    if card is not around:
        around.take("name", *_V1_FIELDS)  # copies for older programs
        known[_AROUND] = around.rest
    avatar = File("avatar", kind, picture) if picture and (kind := media_type(picture)) else None
    bundle.files = [avatar] if avatar else []
    bundle.items.append(new_item("character", name, card.rest | known, avatar.id if avatar else None))
    return bundle


def read_png_card(data: bytes, fallback_name: str) -> Bundle:
    if not (text := next(filter(None, (png.text_under(data, keyword) for keyword in _KEYWORDS)), None)):
        raise RequestError("this picture has no character card in it. Some sites strip it: download the original file")
    try:
        written = text if text.lstrip().startswith(b"{") else base64.b64decode(text + b"==")
        card = json_in(text_in(written))
    except (binascii.Error, RequestError):
        raise RequestError("the character card in this picture is damaged") from None
    return read_card(card, fallback_name, png.with_texts(data, _KEYWORDS, {}))


def as_card(item: Item, version: int | None = None) -> Json:
    """V3 if it came as that or has a nickname, and otherwise V2, which more programs read."""
    character = Character.model_validate(item.data)
    data: Json = {"name": item.name} | character.model_dump(exclude={"book"})
    around = kept if isinstance(kept := data.pop(_AROUND, None), dict) else {}
    version = version or (3 if character.nickname or around.get("spec") == "chara_card_v3" else 2)
    if not character.nickname:
        del data["nickname"]
    if character.book:
        data["character_book"] = as_card_book(character.book)
    if version == 3:
        data.setdefault("group_only_greetings", [])
        for entry in data.get("character_book", {}).get("entries", ()):
            entry.setdefault("use_regex", False)
    copies = {field: data[field] for field in ("name", *_V1_FIELDS)}
    return around | copies | {"spec": f"chara_card_v{version}", "spec_version": f"{version}.0", "data": data}


def as_png_card(item: Item, avatar: File | None) -> bytes:
    if avatar and avatar.type != "image/png":
        raise RequestError("A card can only travel in a PNG. Choose the avatar again, or export the card as JSON")
    picture = (
        avatar.data if avatar else png.plain_picture(*_PICTURE_SIZE, hashlib.sha256(item.name.encode()).digest()[:3])
    )
    cards = {"chara": as_card(item, 2), "ccv3": as_card(item, 3)}
    return png.with_texts(
        picture, _KEYWORDS, {key: base64.b64encode(compact(card).encode()) for key, card in cards.items()}
    )
