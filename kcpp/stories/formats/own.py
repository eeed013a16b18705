"""kcpp's own files: JSON for a story or an item, and a zip of such JSON for a backup."""

import base64
import zipfile
from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any, Literal

from pydantic import Base64Bytes, StrictFloat, StrictInt, field_validator

from kcpp._errors import RequestError
from kcpp.stories import files, library, preferences, stories
from kcpp.stories.database import Db
from kcpp.stories.files import File
from kcpp.stories.formats.archive import LARGEST_FILE, Archive
from kcpp.stories.formats.bundle import Bundle
from kcpp.stories.items import BUILT_IN_PREFIX, Item, Lenient
from kcpp.stories.reading import Json, compact, parse
from kcpp.stories.records import Count, Id, Node, Story, Strict
from kcpp.stories.stories import WholeStory

VERSION = 1
INDEX = "kcpp.json"


class _Candidate(Lenient):
    text: str
    p: float


class _Token(Lenient):
    start: Count
    end: Count
    p: float
    top: list[_Candidate]


class _Stats(Lenient):
    __pydantic_extra__: dict[str, StrictFloat]
    model: str = ""
    rewinds: dict[str, StrictInt] = {}  # noqa: RUF012


class _Story(Strict):
    story: Story
    nodes: list[Node]
    scores: dict[Id, list[_Token]] = {}  # noqa: RUF012

    @field_validator("nodes")
    @classmethod
    def _each_id_once(cls, nodes: list[Node]) -> list[Node]:
        if len({node.id for node in nodes}) < len(nodes):
            raise ValueError("two have the same id")
        for node in nodes:
            _Stats.model_validate(node.stats or {})
        return nodes

    def whole(self) -> WholeStory:
        return WholeStory(self.story, self.nodes, self.model_dump(include={"scores"})["scores"])


class _File(Strict):
    id: Id
    name: str
    data: Base64Bytes = b""


class _Document(Strict):
    format: Literal["kcpp"]
    version: int
    stories: list[_Story] = []  # noqa: RUF012
    items: list[Item] = []  # noqa: RUF012
    files: list[_File] = []  # noqa: RUF012
    preferences: Json = {}  # noqa: RUF012


def looks_like_ours(given: Any) -> bool:
    return isinstance(given, dict) and given.get("format") == "kcpp"


def _document_in(given: Any) -> _Document:
    if looks_like_ours(given) and isinstance(version := given.get("version"), int) and version > VERSION:
        raise RequestError(f"a newer kcpp wrote it (format {version}; this one reads up to {VERSION}). Update kcpp")
    return parse(_Document, given)


def read_export(given: Json) -> Bundle:
    document = _document_in(given)
    attached = [File.of(each.name, each.data) for each in document.files]
    return Bundle("kcpp export", [each.whole() for each in document.stories], document.items, attached)


def read_backup(archive: Archive) -> Bundle:
    """Its stories and files are read one at a time, as the store takes them."""
    document = _document_in(archive.json(INDEX))
    found = (parse(_Story, archive.json(name)).whole() for name in archive.names if _is_a_story(name))
    attached = (File.of(each.name, archive.read(f"files/{each.id}")) for each in document.files)
    return Bundle("kcpp backup", found, document.items, attached, document.preferences, is_backup=True)


class WornBackup:
    """Gives what can be read, where an import would refuse it all."""

    def __init__(self, archive: Archive) -> None:
        self._archive, self._document = archive, _document_in(archive.json(INDEX))
        self.items, self.preferences = self._document.items, self._document.preferences
        self.is_whole = True

    def stories(self) -> Iterator[WholeStory]:
        for name in filter(_is_a_story, self._archive.names):
            try:
                yield parse(_Story, self._archive.json(name)).whole()
            except RequestError:
                self.is_whole = False

    def files(self) -> Iterator[File]:
        for each in self._document.files:
            try:
                yield File.of(each.name, self._archive.read(f"files/{each.id}"))
            except RequestError:
                self.is_whole = False


def _is_a_story(name: str) -> bool:
    return name.startswith("stories/") and name.endswith(".json")


def _story_as_json(whole: WholeStory) -> Json:
    return {
        "story": whole.story.model_dump(),
        "nodes": [node.as_json() for node in whole.nodes],
        "scores": whole.scores,
    }


def _that_imports_back(whole: WholeStory, written: Callable[[Json], str]) -> bytes:
    """Scores take a hundred times the room of their text. They stay out of a file that would be too large to import."""
    story = _story_as_json(whole)
    if len(data := written(story).encode()) <= LARGEST_FILE:
        return data
    return written(story | {"scores": {}}).encode()


def _document(items: Sequence[Item], **others: object) -> str:
    return compact({"format": "kcpp", "version": VERSION, "items": [item.model_dump() for item in items]} | others)


def _with_data(db: Db, file_ids: Sequence[str | None]) -> Iterator[Json]:
    for file_id in filter(None, dict.fromkeys(file_ids)):
        file = files.get(db, file_id)
        yield {"id": file_id, "name": file.name, "data": base64.b64encode(file.data).decode()}


def export_story(db: Db, story_id: str) -> bytes:
    """With its branches, its scores, its attachments and all that it uses of the library."""
    whole = stories.whole(db, story_id)
    items = [item for item in library.used_by(db, whole.story).values() if not item.id.startswith(BUILT_IN_PREFIX)]
    attached = list(_with_data(db, [*whole.file_ids, *(item.avatar for item in items)]))
    return _that_imports_back(whole, lambda story: _document(items, stories=[story], files=attached))


def export_item(db: Db, item: Item) -> str:
    copy = item.model_copy(update={"id": item.id.removeprefix(BUILT_IN_PREFIX)})
    return _document([copy], files=list(_with_data(db, [item.avatar])))


def write_backup(db: Db, destination: IO[bytes]) -> None:
    with zipfile.ZipFile(destination, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        attached = [dict(row) for row in db.execute("SELECT id, name FROM files")]
        archive.writestr(INDEX, _document(library.own_items(db), files=attached, preferences=preferences.all_of(db)))
        for number, (story_id,) in enumerate(db.execute("SELECT id FROM stories ORDER BY created").fetchall(), 1):
            archive.writestr(f"stories/{number}.json", _that_imports_back(stories.whole(db, story_id), compact))
        for each in attached:
            archive.writestr(f"files/{each['id']}", files.get(db, each["id"]).data)
