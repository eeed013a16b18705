"""Recent responses, for clients that send a reference in place of the history. They are kept in memory only."""

import json
from dataclasses import dataclass

from kcpp.dialect.pieces import Json

_MOST_RESPONSES = 1024
_MOST_BYTES = 64 << 20


@dataclass(frozen=True)
class Stored:
    response: Json
    items: list[Json]  # the whole conversation, up to the response's output


class ResponseStore:
    def __init__(self, most_bytes: int = _MOST_BYTES) -> None:
        self._most_bytes = most_bytes
        self._kept: dict[str, tuple[Stored, int]] = {}  # the longest unused first

    def keep(self, response: Json, inputs: list[Json]) -> None:
        stored = Stored(response, [*inputs, *response["output"]])
        self._kept[response["id"]] = stored, len(json.dumps([response, inputs]))
        excess = sum(size for _, size in self._kept.values()) - self._most_bytes
        while len(self._kept) > _MOST_RESPONSES or (excess > 0 and len(self._kept) > 1):
            excess -= self._kept.pop(next(iter(self._kept)))[1]

    def find(self, response_id: str) -> Stored | None:
        if response_id not in self._kept:
            return None
        self._kept[response_id] = self._kept.pop(response_id)
        return self._kept[response_id][0]

    def find_item(self, item_id: str) -> Json | None:
        """Also in later responses' histories, so that a live conversation outlasts its first responses."""
        items = (item for stored, _ in reversed(self._kept.values()) for item in stored.items)
        return next((item for item in items if item.get("id") == item_id), None)

    def forget(self, response_id: str) -> bool:
        return self._kept.pop(response_id, None) is not None
