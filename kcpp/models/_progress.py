"""How slow work reports to its caller."""

from collections.abc import Callable
from dataclasses import dataclass

DOWNLOADING = "Downloading"
CONVERTING = "Converting"
WAITING = "Waiting for the server of"


@dataclass(frozen=True)
class Progress:
    """`done` and `total` count bytes. The total is None while unknown, as when another process has the job."""

    action: str
    name: str
    done: int
    total: int | None


Report = Callable[[Progress], None]
