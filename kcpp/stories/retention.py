"""What was deleted stays for a month, and for as long as a story uses it."""

import time

from kcpp._errors import RequestError
from kcpp.stories import stories
from kcpp.stories.database import Db

_KEPT_SECONDS = 30 * 86400
_DRAFT_SECONDS = 86400  # an upload comes before the message that names it

_UNUSED_ITEMS = """DELETE FROM items WHERE deleted_at < ?
    AND NOT EXISTS (SELECT 1 FROM stories WHERE instr(fields, '"' || items.id || '"'))"""
_UNUSED_FILES = """DELETE FROM files WHERE created < ? AND id NOT IN (
    SELECT value FROM nodes, json_each(details, '$.files')
    UNION SELECT value FROM stories, json_each(fields, '$.draft_files')
    UNION SELECT coalesce(json_extract(summary, '$.avatar'), '') FROM items)"""


def remove_old(db: Db, now: float | None = None) -> None:
    now = now or time.time()
    db.execute("DELETE FROM stories WHERE deleted_at < ?", (now - _KEPT_SECONDS,))
    db.execute("DELETE FROM receipts WHERE created < ?", (now - _KEPT_SECONDS,))
    db.execute(_UNUSED_ITEMS, (now - _KEPT_SECONDS,))
    db.execute(_UNUSED_FILES, (now - _DRAFT_SECONDS,))


def delete_for_good(db: Db, story_id: str) -> None:
    if (story := stories.find(db, story_id)) and not story.deleted:
        raise RequestError("Only a story in the bin can be deleted for good")
    db.execute("DELETE FROM stories WHERE id = ?", (story_id,))
    db.execute("INSERT INTO words (words) VALUES ('optimize')")  # or the index would keep the words
    remove_old(db)
