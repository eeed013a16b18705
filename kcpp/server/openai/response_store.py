"""Recent responses, for clients that send a reference in place of the history. They are kept in memory only."""

import json
import re
from dataclasses import dataclass

from kcpp.dialect.pieces import Json

_MOST_RESPONSES = 1024
_MOST_BYTES = 64 << 20
_OWN_ID = re.compile(r"(rs|msg|fc)_[0-9a-f]{25,}")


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

    def find_items(self, item_ids: set[str]) -> dict[str, Json]:
        """Also in later responses' histories, so that a live conversation outlasts its first responses.

        Only ids that the server made count: two clients may well choose the same one.
        """
        wanted = set(filter(_OWN_ID.fullmatch, item_ids))
        items = (item for stored, _ in self._kept.values() for item in stored.items) if wanted else ()
        return {item["id"]: item for item in items if isinstance(item.get("id"), str) and item["id"] in wanted}

    def forget(self, response_id: str) -> bool:
        return self._kept.pop(response_id, None) is not None
