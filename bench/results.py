"""What a run records. Every figure is worked out from this, so a saved run can be reported again."""

from typing import Literal

from pydantic import BaseModel


class BenchError(Exception):
    """A server failed, or did other work than it was asked to."""


class UnsupportedError(BenchError):
    """A server refused a request because it lacks the feature."""


class Reply(BaseModel):
    """One completion. Times are seconds on the client's clock; counts are the server's."""

    sent_at: float
    first_text_at: float
    last_text_at: float
    text: str
    first_chunk_length: int
    prompt_tokens: int
    completion_tokens: int


class Footprint(BaseModel):
    peak_bytes: int
    idle_core_share: float


class Trial(BaseModel):
    """One workload on one fresh server."""

    workload: str
    server: str
    round: int
    outcome: Literal["ok", "unsupported", "error"] = "ok"
    message: str = ""
    setup: list[Reply] = []
    timed: list[Reply] = []
    footprint: Footprint | None = None


class Results(BaseModel):
    version: Literal[1] = 1
    model: str
    cpu: str
    threads: int
    rounds: int
    servers: list[str]
    baseline: str
    weight_bytes_per_token: int
    memory_bytes_per_second: list[float] = []
    trials: list[Trial] = []

    def trials_of(self, workload: str, server: str) -> list[Trial]:
        return [trial for trial in self.trials if (trial.workload, trial.server) == (workload, server)]

    def errors(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.outcome == "error"]
