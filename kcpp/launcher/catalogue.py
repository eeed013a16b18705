"""The models that the launcher offers to download, and which of them suit this computer."""

import json
from dataclasses import dataclass
from enum import IntEnum

from kcpp._paths import resource_folder

# Above this, a CPU writes more slowly than people read. A rule of thumb, for some tens of GB/s of memory bandwidth.
_MOST_ACTIVE_BYTES_ON_A_CPU = 4e9
USUAL_CONTEXT = 8192
_BYTES_FOR_THE_USUAL_CONTEXT = 1e9
_COMFORTABLE_SHARE = 0.8  # the browser needs memory too


class Fit(IntEnum):
    WELL = 0
    BARELY = 1
    SLOWLY = 2
    NOT = 3


@dataclass(frozen=True)
class Room:
    """Free bytes: in RAM, and on all GPUs together."""

    ram: int
    gpu: int = 0


@dataclass(frozen=True)
class Entry:
    name: str
    summary: str
    model: str  # for --model
    quantization: str
    size: int
    listed_in: str  # where the repository, the file's name and its size were published
    active_share: float = 1  # of the weights, for each token

    def need_at(self, context_size: int) -> int:
        """Roughly. The real estimate needs the file."""
        return int(self.size * 1.1 + _BYTES_FOR_THE_USUAL_CONTEXT * context_size / USUAL_CONTEXT)

    @property
    def need(self) -> int:
        return self.need_at(USUAL_CONTEXT)

    def fit(self, room: Room) -> Fit:
        if self.need > room.ram + room.gpu:
            return Fit.NOT
        on_the_cpu = max(0, 1 - room.gpu / self.need) * self.size * self.active_share
        if on_the_cpu > _MOST_ACTIVE_BYTES_ON_A_CPU:
            return Fit.SLOWLY
        return Fit.WELL if self.need <= _COMFORTABLE_SHARE * room.ram + room.gpu else Fit.BARELY


def catalogue() -> list[Entry]:
    return [Entry(**entry) for entry in json.loads((resource_folder() / "catalogue.json").read_bytes())]


def best_first(entries: list[Entry], room: Room) -> list[Entry]:
    """The largest that runs well leads. The others follow by how near they come to that."""
    return sorted(entries, key=lambda each: (fit := each.fit(room), -each.size if fit is Fit.WELL else each.size))
