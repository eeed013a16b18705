"""Runs workloads on fresh servers, in turn."""

import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from bench import texts
from bench.checks import check_replies, check_same_prompts
from bench.client import Request, complete
from bench.footprint import measure_footprint
from bench.results import BenchError, Trial, UnsupportedError
from bench.servers import Server, launch
from bench.workloads import FOOTPRINT, Workload

WARM_UP = Request(texts.WARM_UP, 8)
SEEDS_PER_ROUND = 100


def rotated(servers: Sequence[Server], round_number: int) -> list[Server]:
    """Each server takes each place in turn, so that a drifting machine favours none."""
    start = (round_number - 1) % len(servers)
    return [*servers[start:], *servers[:start]]


@dataclass(frozen=True)
class Runner:
    servers: Sequence[Server]
    baseline: str
    model: Path
    threads: int
    scratch: Path  # on a real disk: the system's temporary folder may be memory, which would flatter a disk cache

    def compare(self, workload: Workload, round_number: int) -> list[Trial]:
        """One trial for each server, back to back. A failure is recorded in its trial and the others go on."""
        trials = []
        for server in rotated(self.servers, round_number):
            print(f"  {workload.name} on {server.name}", end="", flush=True)
            started = time.monotonic()
            trials.append(self._trial(workload, server, round_number))
            print(f", {time.monotonic() - started:.0f} s", flush=True)
        finished = [trial for trial in trials if trial.outcome == "ok"]
        finished.sort(key=lambda trial: trial.server != self.baseline)
        for trial in finished[1:]:
            try:
                check_same_prompts(trial, reference=finished[0])
            except BenchError as error:
                trial.outcome, trial.message = "error", str(error)
        return trials

    def _trial(self, workload: Workload, server: Server, round_number: int) -> Trial:
        trial = Trial(workload=workload.name, server=server.name, round=round_number)
        try:
            with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
                self._play(workload, server, Path(folder), trial)
            check_replies(workload, trial)
        except BenchError as error:
            trial.outcome = "unsupported" if isinstance(error, UnsupportedError) else "error"
            trial.message = str(error)
        return trial

    def _play(self, workload: Workload, server: Server, folder: Path, trial: Trial) -> None:
        command = server.command + (server.same_pool_arguments if workload is FOOTPRINT else ())
        seed = trial.round * SEEDS_PER_ROUND
        with ExitStack() as lifetime:
            running = lifetime.enter_context(launch(command, self.model, self.threads, folder))
            try:
                complete(running.port, [WARM_UP], seed)
            except UnsupportedError as error:  # every workload needs these fields, so this is no missing feature
                raise BenchError(f"it refused a plain request: {error}") from error
            trial.setup = complete(running.port, workload.setup, seed)
            if workload.restart_after_setup:
                lifetime.close()
                running = lifetime.enter_context(launch(command, self.model, self.threads, folder))
            trial.timed = complete(running.port, workload.timed, seed, together=workload.together)
            if workload is FOOTPRINT:
                trial.footprint = measure_footprint(running.pid)
