"""The generations that are under way, so that a client can abort its own from another connection."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from kcpp.engine.remote import Generation


@dataclass(frozen=True, eq=False)
class _Job:
    generation: Generation
    genkey: str
    address: str | None


class Jobs:
    def __init__(self) -> None:
        self._jobs: list[_Job] = []

    @contextlib.contextmanager
    def track(self, generation: Generation, genkey: str, address: str | None) -> Iterator[None]:
        job = _Job(generation, genkey, address)
        self._jobs.append(job)
        try:
            yield
        finally:
            self._jobs.remove(job)

    def abort(self, genkey: str, address: str | None) -> bool:
        """Stops the latest job with that key; with none, the latest without a key that came from `address`."""
        for job in reversed(self._jobs):
            if job.genkey == genkey and (genkey or job.address == address):
                job.generation.cancel()
                return True
        return False
