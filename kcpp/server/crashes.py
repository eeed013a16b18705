"""Decides whether a model that has crashed is worth loading again."""

import time

_MOST_IN_A_ROW = 5
_MINUTES = 10


class Crashes:
    """They are in a row while no process ends a reply or lives for some minutes."""

    def __init__(self) -> None:
        self.total = 0
        self._in_a_row = 0
        self._last = 0.0

    def note(self, has_served: bool, seconds_alive: float) -> None:
        was_sound = has_served or seconds_alive > 60 * _MINUTES
        self._in_a_row = 1 if was_sound else self._in_a_row + 1
        self._last = time.monotonic()
        self.total += 1

    def forgive(self) -> None:
        self._in_a_row = 0

    @property
    def are_too_many(self) -> bool:
        """Only for a while, or one client could end a server that nobody watches."""
        return self._in_a_row >= _MOST_IN_A_ROW and time.monotonic() - self._last < 60 * _MINUTES

    def verdict(self, cause: str) -> str:
        return (
            f"The model crashed {self._in_a_row} times in a row, so it stays unloaded for {_MINUTES} minutes. "
            f"The last time, {cause}. Start kcpp with other flags or another model, or with --doctor"
        )
