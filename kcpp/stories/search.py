"""Full-text search. The index catches up when it is asked, so saving does no indexing."""

import re
from collections.abc import Iterator

from kcpp.stories import nodes, stories
from kcpp.stories.database import Db
from kcpp.stories.reading import Json

_MOST_RESULTS = 50
_MOST_WORDS = 32
_SNIPPET_WORDS = 16
_PASSAGE_LENGTH = 2000
_MARK = "\x01"
# These scripts put no spaces between words, so each of their characters is indexed as a word.
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")
_GAP = "\u200b"


def search(db: Db, query: str) -> list[Json]:
    """The best passage of each story that has one with all the words. Quotes make a phrase."""
    terms = [phrase or word for phrase, word in re.findall(r'"([^"]+)"|([^\s"]+)', query.replace("\0", " "))]
    terms = [_spaced(term) for term in terms if any(map(str.isalnum, term))][:_MOST_WORDS]
    if not terms:
        return []
    _catch_up(db)
    expression = " ".join(f'"{term}"' for term in terms) + ("" if query.rstrip().endswith('"') else "*")
    best = db.execute(
        """SELECT story, node, number, min(words.rank) AS best FROM words JOIN passages ON number = words.rowid
        JOIN stories ON id = story WHERE words MATCH ? AND deleted_at IS NULL GROUP BY story ORDER BY best LIMIT ?""",
        (expression, _MOST_RESULTS),
    ).fetchall()
    return [
        stories.summary(db, story) | {"node": node, "snippet": _snippet(db, expression, number)}
        for story, node, number, _ in best
    ]


def _snippet(db: Db, expression: str, passage: int) -> list[Json]:
    query = "SELECT snippet(words, 0, ?, ?, '…', ?) FROM words WHERE words MATCH ? AND rowid = ?"
    (marked,) = db.execute(query, (_MARK, _MARK, _SNIPPET_WORDS, expression, passage)).fetchone()
    pieces = " ".join(marked.replace(_GAP, "").split()).split(_MARK)
    return [{"text": text, "hit": index % 2 == 1} for index, text in enumerate(pieces) if text]


def _spaced(text: str) -> str:
    return _UNSPACED.sub(rf"{_GAP}\g<0>{_GAP}", text.replace(_MARK, " "))


def _catch_up(db: Db) -> None:
    """A chat is indexed by message, in all its branches. A story is indexed as it now reads."""
    for (story_id,) in db.execute("SELECT id FROM stories WHERE NOT is_indexed AND deleted_at IS NULL").fetchall():
        story = stories.get(db, story_id)
        general = [story.title, story.memory, story.note]
        if story.kind == "chat":
            query = "SELECT id, text, json_extract(details, '$.removed') FROM nodes WHERE story = ? AND NOT is_indexed"
            for node_id, text, is_removed in db.execute(query, (story_id,)).fetchall():
                _index(db, story_id, node_id, set() if is_removed else {text})
            db.execute("UPDATE nodes SET is_indexed = 1 WHERE story = ? AND NOT is_indexed", (story_id,))
        else:
            general += _passages(nodes.flattened(db, story_id, story.leaf).text)
        _index(db, story_id, None, set(general))
        db.execute("UPDATE stories SET is_indexed = 1 WHERE id = ?", (story_id,))


def _index(db: Db, story_id: str, node_id: str | None, texts: set[str]) -> None:
    wanted = {_spaced(text) for text in texts if text}
    old = dict(db.execute("SELECT text, number FROM passages WHERE story = ? AND node IS ?", (story_id, node_id)))
    db.executemany("DELETE FROM passages WHERE number = ?", [(old[text],) for text in old.keys() - wanted])
    rows = [(story_id, node_id, text) for text in wanted - old.keys()]
    db.executemany("INSERT INTO passages (story, node, text) VALUES (?, ?, ?)", rows)


def _passages(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        end = text.find("\n", start + _PASSAGE_LENGTH) + 1 or len(text)
        yield text[start:end]
        start = end
