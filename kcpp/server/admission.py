"""Bounds how many generations may be under way, and how often one address may start one."""

import contextlib
import math
import time
from collections.abc import Iterator

from aiohttp import web

from kcpp.server.settings import ServerSettings


class Admission:
    def __init__(self, settings: ServerSettings) -> None:
        self._settings = settings
        self._next_turns: dict[str | None, float] = {}  # soonest first
        self.under_way = 0

    @contextlib.contextmanager
    def place(self, address: str | None, batch_places: int) -> Iterator[None]:
        if self.under_way >= batch_places + self._settings.most_waiting:
            text = "The server is busy, and its queue is full (--multiuser). Try again shortly"
            raise web.HTTPServiceUnavailable(text=text, headers={"Retry-After": "1"})
        self._take_turn(address)
        self.under_way += 1
        try:
            yield
        finally:
            self.under_way -= 1

    def _take_turn(self, address: str | None) -> None:
        now, gap = time.monotonic(), self._settings.rate_limit
        while self._next_turns and self._next_turns[soonest := next(iter(self._next_turns))] <= now:
            del self._next_turns[soonest]
        if address in self._next_turns:
            wait = math.ceil(self._next_turns[address] - now)
            text = f"This server takes one request every {gap} s from an address (--ratelimit). Try again in {wait} s"
            raise web.HTTPTooManyRequests(text=text, headers={"Retry-After": str(wait)})
        if gap:
            self._next_turns[address] = now + gap
