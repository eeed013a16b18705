"""The one story that --multiplayer clients take turns on. They poll its turn numbers to learn of a change."""

import time
from dataclasses import dataclass, field

_BUSY_SECONDS = 10
_MOST_SENDERS = 1024


@dataclass
class SharedStory:
    data: str = ""
    data_format: str = ""
    turn_major: int = 1
    turn_minor: int = 1
    _busy_until: dict[str, float] = field(default_factory=dict)

    def update(self, data: str, data_format: str, is_full: bool) -> None:
        self.data, self.data_format = data, data_format
        self.turn_major += is_full
        self.turn_minor = 1 if is_full else self.turn_minor + 1

    def note_busy(self, sender: str) -> None:
        self._busy_until.pop(sender, None)
        self._busy_until[sender] = time.monotonic() + _BUSY_SECONDS
        if len(self._busy_until) > _MOST_SENDERS:
            del self._busy_until[next(iter(self._busy_until))]

    def others_are_busy(self, sender: str) -> bool:
        now = time.monotonic()
        return any(other != sender and until > now for other, until in self._busy_until.items())
