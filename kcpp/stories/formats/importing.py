"""Tells what a file is from its content, and takes it in whole or not at all."""

import json
import time
from pathlib import PureWindowsPath
from typing import IO, Any

from kcpp._errors import RequestError
from kcpp.stories.database import Db
from kcpp.stories.files import media_type
from kcpp.stories.formats import cards, kobold, lorebooks, own, png, tavern_chat
from kcpp.stories.formats.archive import LARGEST_FILE, Archive
from kcpp.stories.formats.bundle import LONGEST_NAME, Bundle, append_node, merge, new_item
from kcpp.stories.reading import Json, compact, json_in, text_in
from kcpp.stories.records import PROSE_DEFAULTS, Node, Story
from kcpp.stories.stories import WholeStory

_KNOWN = "character card, lorebook, Kobold save, SillyTavern chat or file of kcpp's"
_ZIP = b"PK\x03\x04"
_JSON_SUFFIXES = (".json", ".jsonl", ".kaistory", ".lorebook")
_DOCUMENTS = {"%PDF-": "a PDF", "{\\rtf": "in Rich Text Format"}


def import_file(db: Db, name: str, source: IO[bytes], key: str = "") -> Json:
    """A `key` that has been seen before gets the same answer, and imports nothing."""
    if key and (receipt := db.execute("SELECT answer FROM receipts WHERE key = ?", (key,)).fetchone()):
        return dict(json.loads(receipt["answer"]))
    try:
        answer = merge(db, _read(PureWindowsPath(name), source))
    except RequestError as error:
        raise RequestError(f"Cannot import {name or 'the file'}: {error}") from None
    except MemoryError:
        raise RequestError(f"Cannot import {name or 'the file'}: it needs more memory than is free") from None
    if key:
        db.execute("INSERT INTO receipts VALUES (?, ?, ?)", (key, time.time(), compact(answer)))
    return answer


def _read(path: PureWindowsPath, source: IO[bytes]) -> Bundle:
    name = path.stem or "Imported"
    if (start := source.read(len(_ZIP))) == _ZIP:
        return _read_archive(Archive(source), name)
    if len(data := start + source.read(LARGEST_FILE)) > LARGEST_FILE:
        raise RequestError(f"it is larger than {LARGEST_FILE >> 20} MB")
    if data.startswith(png.SIGNATURE):
        return cards.read_png_card(data, name)
    if kind := media_type(data):
        raise RequestError(f"it is {kind}. Cards come as PNG or JSON; pictures and sounds can be attached to a message")
    if document := next((what for opening, what in _DOCUMENTS.items() if data.startswith(opening.encode())), None):
        raise RequestError(f"it is {document}. Save it as plain text")
    if not (text := text_in(data)).strip():
        raise RequestError("it is empty")
    must_be_json = path.suffix.lower() in _JSON_SUFFIXES or "".join(text[:100].split()).startswith(('{"', '[{"'))
    if must_be_json:
        return _read_json(_json_or_lines(text), name)
    nodes: list[Node] = []
    story = Story(
        kind="story", title=name[:LONGEST_NAME], leaf=append_node(nodes, None, "user", text).id, **PROSE_DEFAULTS
    )
    return Bundle("text", [WholeStory(story, nodes)])


def _json_or_lines(text: str) -> Any:
    lines = [(number, line.strip()) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    if len(lines) < 2 or not (
        lines[0][1].startswith("{") and lines[0][1].endswith("}") and lines[1][1].startswith("{")
    ):
        return json_in(text)
    values = []
    for number, line in lines:
        try:
            values.append(json_in(line))
        except RequestError:
            raise RequestError(f"line {number} is not valid JSON") from None
    return values


def _read_json(given: Any, name: str) -> Bundle:
    if own.looks_like_ours(given):
        return own.read_export(given)
    if cards.looks_like_a_card(given):
        return cards.read_card(given, name)
    if kobold.looks_like_a_save(given):
        return kobold.read_save(given, name)
    if tavern_chat.looks_like_a_chat(lines := given if isinstance(given, list) else [given]):
        return tavern_chat.read_chat(lines, name)
    if lorebooks.looks_like_a_lorebook(given):
        bundle = Bundle("lorebook")
        book = lorebooks.read_lorebook(given, bundle.notes)
        bundle.items.append(new_item("lorebook", str(book.pop("name", None) or name), book))
        return bundle
    raise RequestError(f"it is JSON, but no {_KNOWN}")


def _read_archive(archive: Archive, name: str) -> Bundle:
    if own.INDEX in archive.names:
        return own.read_backup(archive)
    if "card.json" not in archive.names:
        raise RequestError("it is a zip, but no backup of kcpp's and no .charx card. Save a document as plain text")
    icon = next((each for each in archive.names if each.startswith("assets/icon/") and not each.endswith("/")), None)
    return cards.read_card(archive.json("card.json"), name, archive.read(icon) if icon else None)
