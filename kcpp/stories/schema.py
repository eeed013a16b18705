"""The database's tables. A released step is never edited: a change is a further step."""

from collections.abc import Sequence

APPLICATION_ID = int.from_bytes(b"kcpp")

_FIRST = (
    # `stamps` has the revision and the client of each field's last change, and `cut` where the last prompt began.
    """CREATE TABLE stories (
        id TEXT PRIMARY KEY, kind TEXT NOT NULL, rev INTEGER NOT NULL, created REAL NOT NULL, updated REAL NOT NULL,
        deleted_at REAL, is_indexed INTEGER NOT NULL DEFAULT 0,
        fields TEXT NOT NULL, stamps TEXT NOT NULL DEFAULT '{}', cut TEXT NOT NULL DEFAULT '{}')""",
    # `length` is that of a story's whole text at the node, and `writer` the process that is generating it.
    """CREATE TABLE nodes (
        number INTEGER PRIMARY KEY, story TEXT NOT NULL REFERENCES stories ON DELETE CASCADE,
        id TEXT NOT NULL, parent TEXT, length INTEGER NOT NULL, writer TEXT, is_indexed INTEGER NOT NULL DEFAULT 0,
        details TEXT NOT NULL, text TEXT NOT NULL, UNIQUE (story, id))""",
    "CREATE INDEX nodes_being_written ON nodes (writer, story) WHERE writer IS NOT NULL",
    "CREATE TABLE scores (node INTEGER NOT NULL REFERENCES nodes ON DELETE CASCADE, tokens BLOB NOT NULL)",
    "CREATE INDEX scores_of_node ON scores (node)",
    """CREATE TABLE items (
        id TEXT PRIMARY KEY, client TEXT NOT NULL, deleted_at REAL, summary TEXT NOT NULL, item TEXT NOT NULL)""",
    """CREATE TABLE files (
        id TEXT PRIMARY KEY, name TEXT NOT NULL, kind TEXT NOT NULL, type TEXT NOT NULL, created REAL NOT NULL,
        data BLOB NOT NULL)""",
    "CREATE TABLE preferences (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    "CREATE TABLE receipts (key TEXT PRIMARY KEY, created REAL NOT NULL, answer TEXT NOT NULL)",
    """CREATE TABLE passages (
        number INTEGER PRIMARY KEY, story TEXT NOT NULL REFERENCES stories ON DELETE CASCADE, node TEXT,
        text TEXT NOT NULL)""",
    "CREATE INDEX passages_of_node ON passages (story, node)",
    """CREATE VIRTUAL TABLE words USING fts5 (
        text, content = passages, content_rowid = number, tokenize = 'unicode61 remove_diacritics 2')""",
    """CREATE TRIGGER passage_added AFTER INSERT ON passages BEGIN
        INSERT INTO words (rowid, text) VALUES (new.number, new.text); END""",
    """CREATE TRIGGER passage_removed AFTER DELETE ON passages BEGIN
        INSERT INTO words (words, rowid, text) VALUES ('delete', old.number, old.text); END""",
)

# A database's version is the number of these that it has been through.
MIGRATIONS: Sequence[Sequence[str]] = (_FIRST,)
