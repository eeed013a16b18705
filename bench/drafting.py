"""`make bench-drafting`: kcpp with drafts against kcpp without, on fresh servers."""

import argparse
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import gguf
import numpy as np

from bench import machine, texts
from bench.client import Request
from bench.kernels.common import MODELS, THREADS, Model
from bench.measures import WRITING
from bench.programs import run_main, table, write_section
from bench.report import PAGE
from bench.results import BenchError, Trial
from bench.runner import Runner
from bench.servers import KCPP, ROOT, Server
from bench.workloads import WORKLOADS, Workload

WORK = ROOT / "build/bench"
DRAFT_MODEL = Model("135M", "Q8_0")
PLAIN = Server("plain", (*KCPP.command, "--nodraft"))
CODE = Workload("code", (WRITING,), (Request(texts.CODE_PROMPT, 160, greedy=True),))
PROSE = Workload("prose", (WRITING,), (Request(texts.ESSAY_PROMPT, 160, greedy=True),))


@dataclass(frozen=True)
class Contender:
    drafts_from: str
    target: float
    flags: tuple[str, ...] = ()


def scrambled(source: Path) -> Path:
    """A copy whose tokens have changed places, so that it costs the same and is sure of wrong guesses."""
    path = WORK / f"scrambled-{source.name}"
    if not path.exists():
        part = Path(shutil.copyfile(source, path.with_suffix(".part")))
        table_of_tokens = next(each for each in gguf.GGUFReader(part, "r+").tensors if each.name == "token_embd.weight")
        table_of_tokens.data[:] = np.random.default_rng(0).permutation(table_of_tokens.data)
        del table_of_tokens
        part.replace(path)
    return path


def comparisons(model: Model) -> Iterator[tuple[Workload, Sequence[Contender]]]:
    small = DRAFT_MODEL.path()
    yield WORKLOADS["edit"], [Contender("the text", 2)]
    yield WORKLOADS["json"], [Contender("the text and the schema", 1.5)]
    if model is MODELS[-1]:
        for workload in (CODE, PROSE):
            yield workload, [Contender("the 135M model", 1.3, ("--draftmodel", str(small)))]
    wrong = Contender("a wrong model", 0.98, ("--draftmodel", str(scrambled(small))))
    yield WORKLOADS["short"], [Contender("the text", 0.98), wrong]
    yield WORKLOADS["crowd"], [Contender("the text", 0.98)]


def rate_of(workload: Workload, trial: Trial) -> float:
    if trial.outcome != "ok":
        raise BenchError(f"{workload.name} with {trial.server}: {trial.message}")
    return workload.measures[0].of(trial.timed).rate


def measure(model: Model, workload: Workload, contenders: Sequence[Contender], rounds: int) -> Iterator[list[str]]:
    servers = [PLAIN, *(Server(each.drafts_from, (*KCPP.command, *each.flags)) for each in contenders)]
    runner = Runner(servers, PLAIN.name, model.path(), THREADS, WORK)
    rates = [
        {trial.server: rate_of(workload, trial) for trial in runner.compare(workload, number)}
        for number in range(1, rounds + 1)
    ]
    for each in contenders:
        ratios = [rate[each.drafts_from] / rate[PLAIN.name] for rate in rates]
        speeds = (f"{median(rate[name] for rate in rates):.3g}" for name in (PLAIN.name, each.drafts_from))
        ratio = f"**{median(ratios):.2f}×** ({min(ratios):.2f} to {max(ratios):.2f})"
        yield [model.name, f"`{workload.name}`", each.drafts_from, *speeds, ratio, f"{each.target:g}×"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", nargs="+", default=[], help="sizes or workloads; the docs are then left alone")
    options = parser.parse_args()
    WORK.mkdir(parents=True, exist_ok=True)
    sizes = [model for model in MODELS if model.size in options.only] or MODELS
    names = set(options.only) - {model.size for model in MODELS}
    rows = [
        row
        for model in sizes
        for workload, contenders in comparisons(model)
        if not names or workload.name in names
        for row in measure(model, workload, contenders, options.rounds)
    ]
    header = ("Model", "Workload", "Drafts from", "Without", "With", "Ratio", "Target")
    block = f"{machine.cpu_name()}, {THREADS} threads, {options.rounds} rounds.\n\n{table(header, rows)}"
    print(f"\n{block}")
    if not options.only:
        write_section(PAGE, "drafting", block)


if __name__ == "__main__":
    run_main(main)
