"""Times a model with each contender, a row at a time and in turn."""

import json
import shlex
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from bench import machine
from bench.kernels.common import AVX2_BACKEND, THREADS
from bench.programs import BACKEND, PROGRAMS, output_of
from bench.results import BenchError

OURS, STOCK, OURS_AVX2, STOCK_AVX2 = "kcpp", "llama.cpp", "kcpp, AVX2", "llama.cpp, AVX2"
BUILDS = {
    OURS: (BACKEND, "best"),
    STOCK: (BACKEND, "stock"),
    OURS_AVX2: (AVX2_BACKEND, "avx2"),
    STOCK_AVX2: (AVX2_BACKEND, "stock"),
}


@dataclass(frozen=True)
class Row:
    name: str
    tokens: int
    sequences: int
    depth: int
    steps: int

    @property
    def step_tokens(self) -> int:
        return max(self.tokens, 1) * self.sequences


READING = Row("Reading 512 tokens", 512, 1, 0, 1)
WRITING = Row("Writing", 1, 1, 16, 15)
DEEP = Row("Writing after 3,000 tokens", 1, 1, 3000, 9)
DRAFT = Row("8 rows of one reply", 8, 1, 16, 5)
BATCH = Row("8 replies, a row each", 1, 8, 16, 5)
SHIFT = Row("Shifting 3,000 tokens, then one step", 0, 1, 3000, 3)
ROWS = (READING, WRITING, DRAFT, BATCH, DEEP, SHIFT)

Timer = Callable[[Row], float | None]


@dataclass
class Timings:
    model: str
    weight_bytes: int
    cell_bytes: int
    bandwidths: list[float] = field(default_factory=list)
    seconds: dict[str, dict[Row, list[float]]] = field(default_factory=dict)  # of a step, in each round


@contextmanager
def _own_timer(contender: str, model: Path, folder: Path) -> Iterator[Timer]:
    backend, kernels = BUILDS[contender]
    command = list(map(str, (PROGRAMS / "model_speed", backend, kernels, THREADS, model, folder / "state-")))
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def time(row: Row) -> float:
            assert process.stdin
            assert process.stdout
            print(row.tokens, row.sequences, row.depth, row.steps, file=process.stdin, flush=True)
            if not (answer := process.stdout.readline()):
                raise BenchError(f"{contender} stopped in '{row.name}'")
            return float(answer)

        time(DRAFT)  # Wakes the threads and touches the weights.
        yield time


def _time_peer(command: list[str], model: Path, row: Row) -> float | None:
    """A peer takes llama-bench's options, which cannot ask for the other rows."""
    if row is READING:
        options = ["-p", row.tokens, "-n", 0]
    elif row is WRITING:
        options = ["-p", 0, "-n", 32]
    elif row is DEEP:
        usage = subprocess.run([*command, "--help"], capture_output=True, text=True, check=False).stdout
        options = [
            "-p",
            0,
            *(["-n", 16, "-d", row.depth] if "--n-depth" in usage else ["-n", 0, "-gp", f"{row.depth},16"]),
        ]
    else:
        return None
    results = json.loads(output_of(*command, "-m", model, "-t", THREADS, "-r", 1, "-o", "json", *options))
    return row.step_tokens / float(results[-1]["avg_ts"])


def measure(name: str, model: Path, rounds: int, peers: Mapping[str, str]) -> Timings:
    timings = Timings(name, machine.weight_bytes_per_token(model), machine.cache_bytes_per_token(model))
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        timers = {contender: stack.enter_context(_own_timer(contender, model, Path(folder))) for contender in BUILDS}
        timers[OURS](DEEP)  # The fastest fills the cache for all.
        timers |= {peer: partial(_time_peer, shlex.split(command), model) for peer, command in peers.items()}
        timings.seconds = {contender: {} for contender in timers}
        for number in range(rounds):
            timings.bandwidths.append(machine.memory_bytes_per_second(THREADS))
            for row in ROWS:
                for contender in list(timers)[:: -1 if number % 2 else 1]:
                    if (seconds := timers[contender](row)) is not None:
                        timings.seconds[contender].setdefault(row, []).append(seconds)
    return timings
