"""Lorebooks as cards, SillyTavern, Kobold Lite and KoboldAI write them."""

from typing import Any

from kcpp.stories.formats.loose import Fields, members
from kcpp.stories.items import Entry, Lorebook
from kcpp.stories.reading import Json

# By SillyTavern's numbers. Its places around the author's note are a depth, and those around the examples after.
_LOGICS = ("any", "not_all", "none", "all")
_PLACES = {0: "before_character", 1: "after_character", 2: "depth", 3: "depth", 4: "depth"}
_PLACE_NUMBERS = {"before_character": 0, "after_character": 1, "depth": 4}
_NOTE_DEPTH = 2
# A card has these among an entry's `extensions`.
_EXTENDED = ["position", "depth", "probability", "useProbability", "selectiveLogic", "keyanti"]
_EXTENDED += ["case_sensitive", "match_whole_words", "scan_depth"]
_NOT_HONOURED = {"sticky": "sticky times", "cooldown": "cooldowns", "delay": "delays", "group": "inclusion groups"}


def looks_like_a_lorebook(given: Any) -> bool:
    if isinstance(given, dict):
        return isinstance(given.get("entries"), list | dict) or given.get("spec") == "lorebook_v3"
    is_a_list = isinstance(given, list) and bool(given)
    return is_a_list and all(isinstance(each, dict) and {"key", "keys"} & each.keys() for each in given)


def read_lorebook(given: Any, notes: list[str]) -> Json:
    book = Fields({"entries": given} if isinstance(given, list) else given, "the lorebook")
    book = book.inner("data") if book.rest.get("spec") == "lorebook_v3" else book
    book.take("originalData")  # a second copy of every entry
    entries = [_read_entry(each, number) for number, each in enumerate(members(book.take("entries"), "`entries`"), 1)]
    for key, feature in _NOT_HONOURED.items():
        if any(entry.get(key) or entry.get("extensions", {}).get(key) for entry in entries):
            notes.append(f"The lorebook's {feature} are kept, but have no effect here.")
    known = {
        "description": book.text("description"),
        "entries": entries,
        "token_budget": book.count("token_budget"),
        "scan_depth": book.count("scan_depth"),
        "recursive": book.switch("recursive_scanning"),
    }
    return book.rest | known


def _read_entry(given: Any, number: int) -> Json:
    entry = Fields(given, f"lorebook entry {number}")
    extensions = entry.inner("extensions")
    entry.rest |= {name: value for name in _EXTENDED if (value := extensions.take(name)) is not None}
    position, depth = entry.take("position"), entry.count("depth")
    if isinstance(position, int | float) or str(position) in list("0123456"):
        position = int(position)
        place, depth = _PLACES.get(position, "after_character"), _NOTE_DEPTH if position in (2, 3) else depth
    else:
        place = "before_character" if position == "before_char" else "after_character"
    probability, order = entry.number("probability"), entry.number("insertion_order", "order")
    is_chancy = entry.switch("useProbability", default=True) and probability is not None
    is_selective = entry.switch("selective", default=True)
    secondary = entry.texts("secondary_keys", "keysecondary")
    veto = entry.texts("keyanti")
    known = {
        "name": entry.text("comment", "name", "title", "displayName"),
        "content": entry.text("content", "text"),
        "keys": entry.texts("keys", "key"),
        "secondary_keys": secondary if is_selective else [],
        "logic": _LOGICS[(entry.count("selectiveLogic") or 0) % len(_LOGICS)],
        "veto_keys": veto if is_selective else [],
        "constant": entry.switch("constant", "forceActivation"),
        "enabled": entry.switch("enabled", default=True) & (not entry.switch("disable")),
        "order": 100 if order is None else order,
        "position": place,
        "depth": 4 if depth is None else depth,
        "scan_depth": entry.count("scan_depth", "scanDepth"),
        "case_sensitive": entry.switch("case_sensitive", "caseSensitive"),
        "whole_words": entry.switch("match_whole_words", "matchWholeWords"),
        "probability": min(max(probability or 0, 0), 100) if is_chancy else 100,
    }
    idle = {"idle_secondary_keys": secondary} if secondary and not is_selective else {}
    return entry.rest | ({"extensions": extensions.rest} if extensions.rest else {}) | idle | known


def _book_fields(book: Lorebook) -> Json:
    limits = book.model_dump(include={"description", "token_budget", "scan_depth"}, exclude_none=True)
    return (book.model_extra or {}) | limits | {"recursive_scanning": book.recursive}


def _shared_fields(entry: Entry) -> tuple[Json, Json, list[str]]:
    """Those that both forms have at an entry's top, those that a card has among its extensions, and the second keys."""
    rest = dict(entry.model_extra or {})
    idle = rest.pop("idle_secondary_keys", [])
    is_selective = bool(entry.secondary_keys or entry.veto_keys)
    top = {"comment": entry.name, "content": entry.content, "constant": entry.constant, "selective": is_selective}
    extended: Json = {"position": _PLACE_NUMBERS[entry.position], "depth": entry.depth}
    extended |= {"probability": entry.probability, "useProbability": True, "selectiveLogic": _LOGICS.index(entry.logic)}
    extended |= {"keyanti": entry.veto_keys} if entry.veto_keys else {}
    return rest | top, extended, entry.secondary_keys if is_selective else idle


def as_card_book(book: Lorebook) -> Json:
    def written(entry: Entry) -> Json:
        top, extended, secondary = _shared_fields(entry)
        extended |= {"match_whole_words": entry.whole_words, "scan_depth": entry.scan_depth}
        others = top.get("extensions")
        return top | {
            "name": entry.name,
            "keys": entry.keys,
            "secondary_keys": secondary,
            "enabled": entry.enabled,
            "insertion_order": entry.order,
            "case_sensitive": entry.case_sensitive,
            "position": "before_char" if entry.position == "before_character" else "after_char",
            "extensions": (others if isinstance(others, dict) else {}) | extended,
        }

    return {"extensions": {}} | _book_fields(book) | {"entries": list(map(written, book.entries))}


def as_world_info(name: str, book: Lorebook) -> Json:
    def written(uid: int, entry: Entry) -> Json:
        top, extended, secondary = _shared_fields(entry)
        own = {"uid": uid, "key": entry.keys, "keysecondary": secondary, "order": entry.order}
        own |= {"disable": not entry.enabled, "scanDepth": entry.scan_depth}
        return top | extended | own | {"caseSensitive": entry.case_sensitive, "matchWholeWords": entry.whole_words}

    entries = {str(uid): written(uid, entry) for uid, entry in enumerate(book.entries)}
    return _book_fields(book) | {"name": name, "entries": entries}
