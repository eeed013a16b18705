"""Generations under way and lately ended, so that a client can poll or abort its own from another connection."""

import contextlib
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from kcpp.engine.values import Event, Text, TokenScore

_MOST_ENDED_JOBS = 256
_MOST_ENDED_BYTES = 32 << 20
_BYTES_PER_SCORE = 300


@dataclass(eq=False)
class Job:
    """Of several replies, it keeps the first."""

    genkey: str
    address: str | None
    text: str = ""
    scores: list[TokenScore] = field(default_factory=list)
    has_begun: bool = False
    has_ended: bool = False
    is_aborted: bool = False
    size: int = 0  # roughly, in bytes
    _cancels: list[Callable[[], None]] = field(default_factory=list)

    def on_abort(self, cancel: Callable[[], None]) -> None:
        """Calls it at once if the job was aborted while it waited."""
        self._cancels.append(cancel)
        if self.is_aborted:
            cancel()

    def note(self, index: int, event: Event) -> None:
        self.has_begun = True
        if index == 0 and isinstance(event, Text):
            self.text += event.text
            self.scores += event.scores
            self.size += len(event.text) + _BYTES_PER_SCORE * sum(1 + len(each.alternatives) for each in event.scores)

    def abort(self) -> None:
        self.is_aborted = True
        for cancel in self._cancels:
            cancel()

    def end(self) -> None:
        self.has_ended = True
        self._cancels.clear()


class Jobs:
    def __init__(self) -> None:
        self._jobs: list[Job] = []  # in the order of their arrival
        self._ended: list[Job] = []  # in the order of their ending
        self._idle_since = time.monotonic()
        self.total_ended = 0

    @contextlib.contextmanager
    def track(self, genkey: str, address: str | None) -> Iterator[Job]:
        job = Job(genkey, address, size=len(genkey))
        self._jobs.append(job)
        try:
            yield job
        finally:
            job.end()
            self._retire(job)

    @property
    def under_way(self) -> list[Job]:
        return [job for job in self._jobs if not job.has_ended]

    @property
    def idle_seconds(self) -> float:
        return 0 if self.under_way else time.monotonic() - self._idle_since

    def latest(self, genkey: str, address: str | None) -> Job | None:
        """The last job with that key, or with none, that came from `address`.

        A key alone proves nothing: Kobold Lite picks one of 10,000.
        """
        return next((job for job in reversed(self._jobs) if (job.genkey, job.address) == (genkey, address)), None)

    def _retire(self, job: Job) -> None:
        if not job.has_begun:  # refused, so it must not hide the caller's job before it
            self._jobs.remove(job)
            return
        self._idle_since = time.monotonic()
        self.total_ended += 1
        self._ended.append(job)
        while len(self._ended) > _MOST_ENDED_JOBS or sum(each.size for each in self._ended[:-1]) > _MOST_ENDED_BYTES:
            self._jobs.remove(self._ended.pop(0))
