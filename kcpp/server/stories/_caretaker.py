"""Looks after the database while the app is in use: backs it up, empties the bin, and mends it."""

import asyncio
import time
from collections.abc import Callable
from pathlib import Path

from kcpp.server.stories._hub import Hub
from kcpp.stories import backups, retention
from kcpp.stories.database import Database, Db, SpareDatabase
from kcpp.stories.errors import DamagedError, StoreError
from kcpp.stories.salvage import salvage

_SECONDS_BETWEEN_ROUNDS = 600
_MOST_MENDS = 3
_SECONDS_OF_NEWS = 86400


class Caretaker:
    def __init__(self, database: Database, hub: Hub, note: Callable[[str], None]) -> None:
        self._database, self._hub, self._note = database, hub, note
        self._folder = database.path.with_name("backups")
        self._next_round = 0.0
        self._mending = asyncio.Lock()
        self._mends = 0
        self._troubles: dict[str, str] = {}
        database.on_replaced = self._notice_a_replacement

    @property
    def troubles(self) -> list[str]:
        return list(self._troubles.values())

    def takes_a_round(self) -> bool:
        """True once in a while. The caller then starts `make_round`."""
        if is_due := time.monotonic() >= self._next_round:
            self._next_round = time.monotonic() + _SECONDS_BETWEEN_ROUNDS
        return is_due

    async def make_round(self) -> None:
        try:
            await self._database.write(retention.remove_old)
        except DamagedError as damage:
            await self.mend(damage)
        except StoreError:  # the request that follows reports it
            return
        # On a connection of its own, so that no save waits for it.
        reader, found = SpareDatabase(self._database), None
        try:
            await self._notice_an_empty_start()
            await reader.read(backups.back_up_if_due, self._folder)
            self._report("backup", "")
        except DamagedError as damage:
            found = damage
        except (StoreError, OSError) as error:
            self._report("backup", f"No backup could be written to {self._folder}. {error}")
        finally:
            await reader.close()
        if found:
            await self.mend(found)

    async def _notice_an_empty_start(self) -> None:
        if self._database.began_empty and (kept := await asyncio.to_thread(backups.keep_newest, self._folder)):
            self._report("empty", f"{self._database.path} was missing or empty. To get its stories back, import {kept}")
        self._database.began_empty = False

    def _notice_a_replacement(self, kept: Path) -> None:
        self._report("replaced", f"{self._database.path} was replaced while in use. What it held is in {kept.name}")
        self._hub.close()

    async def mend(self, damage: DamagedError) -> None:
        """Each try leaves another copy of the file, so they end with a failure, or when the disk keeps spoiling it."""
        async with self._mending:
            if "damage" in self._troubles:
                return
            try:
                if self._mends >= _MOST_MENDS:
                    raise StoreError("It has been damaged again and again: check the disk")
                mended = await self._database.mend(damage, self._salvage)
            except Exception as error:
                self._report("damage", f"{damage}, and could not be mended. {error}. Start kcpp again after that")
                return
            if mended:
                self._mends += 1
                self._report("mended", f"{damage}. It is kept as {mended[0].name}. {mended[1]}")
                self._hub.close()  # every tab must read its story anew

    def _salvage(self, damaged: Db, fresh: Db) -> str:
        backups.keep_newest(self._folder)
        return salvage(self._database.path, damaged, fresh, self._folder)

    def _report(self, subject: str, text: str) -> None:
        if text != self._troubles.pop(subject, ""):
            self._hub.tell({"type": "status"})
            if text:
                self._note(f"{text}.")
        if text:
            self._troubles[subject] = text
        if text and subject in ("mended", "empty", "replaced"):  # these are over, and only news
            asyncio.get_running_loop().call_later(_SECONDS_OF_NEWS, self._report, subject, "")
