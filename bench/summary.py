"""Reduces the rounds of a run to medians and spreads."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import Self

from bench.measures import FIRST_TOKEN, Measure
from bench.results import Results, Trial
from bench.workloads import WORKLOADS, Workload


@dataclass(frozen=True)
class Spread:
    median: float
    low: float
    high: float

    @classmethod
    def of(cls, values: Sequence[float]) -> Self | None:
        return cls(median(values), min(values), max(values)) if values else None


@dataclass(frozen=True)
class Figure:
    seconds: float
    rate: float  # tokens a second
    speedup: Spread | None  # over the baseline; None where the baseline has no figure
    sooner_than_cold: Spread | None  # over the same server's cold read; None where the workload has none


@dataclass(frozen=True)
class Row:
    workload: str
    measure: Measure
    cells: dict[str, Figure | str]  # by server; a string says why there is no figure


def summarize(results: Results) -> list[Row]:
    return [
        Row(name, measure, {server: _cell(results, workload, measure, server) for server in results.servers})
        for name, workload in WORKLOADS.items()
        if any(trial.workload == name for trial in results.trials)
        for measure in workload.measures
    ]


def why_no_figure(trials: Sequence[Trial]) -> str | None:
    """One bad round spoils a cell: a median of the rounds that happened to work would hide it."""
    outcomes = {trial.outcome for trial in trials}
    if outcomes == {"ok"}:
        return None
    return "unsupported" if outcomes == {"unsupported"} else "error"


def _cell(results: Results, workload: Workload, measure: Measure, server: str) -> Figure | str:
    trials = results.trials_of(workload.name, server)
    if reason := why_no_figure(trials):
        return reason
    timings = {trial.round: measure.of(trial.timed) for trial in trials}
    baseline = results.trials_of(workload.name, results.baseline)
    # Only trials of the same round are compared: they ran back to back, and the machine drifts between rounds.
    speedups = [] if why_no_figure(baseline) else [timings[t.round].rate / measure.of(t.timed).rate for t in baseline]
    over_cold = [timings[trial.round].rate / FIRST_TOKEN.of(trial.setup[:1]).rate for trial in trials if trial.setup]
    return Figure(
        seconds=median(timing.seconds for timing in timings.values()),
        rate=median(timing.rate for timing in timings.values()),
        speedup=Spread.of(speedups),
        sooner_than_cold=Spread.of(over_cold),
    )
