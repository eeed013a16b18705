import asyncio

import pytest

from kcpp.stories.database import Database


@pytest.fixture
def store(tmp_path):
    """`store(work, ...)` is one transaction. `store.another()` is a second, empty store."""
    databases = []

    def opened():
        databases.append(database := Database(tmp_path / f"{len(databases)}.sqlite"))

        def run(work, *arguments):
            return asyncio.run(database.write(work, *arguments))

        run.another = opened
        return run

    yield opened()
    for each in databases:
        asyncio.run(each.close())
