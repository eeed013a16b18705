"""The rows of the app's preferences."""

import json

from kcpp.stories.database import Db
from kcpp.stories.reading import Json, compact, parse
from kcpp.stories.records import StoryFields


def all_of(db: Db) -> Json:
    return {name: json.loads(value) for name, value in db.execute("SELECT name, value FROM preferences")}


def change(db: Db, given: Json) -> Json:
    """None removes one."""
    parse(StoryFields, given.get("new_story") or {})
    for name, value in given.items():
        db.execute("DELETE FROM preferences WHERE name = ?", (name,))
        if value is not None:
            db.execute("INSERT INTO preferences VALUES (?, ?)", (name, compact(value)))
    return all_of(db)
