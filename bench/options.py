"""The benchmark's command line."""

import argparse
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from bench.servers import BASELINE, BUILT_IN, Server, parse_peer
from bench.workloads import FOOTPRINT, WORKLOADS

DEFAULT_MODEL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct:Q8_0"
FULL_ROUNDS = 3
ALL_WORKLOADS = (*WORKLOADS, FOOTPRINT.name)


@dataclass(frozen=True)
class Options:
    model: str
    workloads: list[str]
    servers: list[Server]
    baseline: str
    rounds: int
    threads: int
    output: Path | None
    render: Path | None

    @property
    def is_full_run(self) -> bool:
        return (
            (self.model, self.baseline) == (DEFAULT_MODEL, BASELINE.name)
            and set(self.workloads) == set(ALL_WORKLOADS)
            and set(self.servers) >= set(BUILT_IN)
            and self.rounds >= FULL_ROUNDS
        )


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m bench",
        description="Measures kcpp beside llama-server. A full run rewrites docs/performance.md; any other prints.",
    )
    add = parser.add_argument
    add("--model", default=DEFAULT_MODEL, help="anything that kcpp's --model takes (default: %(default)s)")
    add("--workloads", metavar="A,B", help=f"some of: {', '.join(ALL_WORKLOADS)}")
    add("--servers", metavar="A,B", help=f"some of: {', '.join(server.name for server in BUILT_IN)}, and the peers")
    add(
        "--peer",
        action="append",
        default=[],
        metavar="NAME=COMMAND",
        help="a further server; {model}, {port}, {threads} and {data} in the command are filled in",
    )
    add("--baseline", metavar="NAME", help=f"what ratios are taken against (default: {BASELINE.name}, or the first)")
    add("--rounds", type=int, default=FULL_ROUNDS, metavar="N", help="default: %(default)s")
    add("--threads", type=int, default=_cores(), metavar="N", help="default: the physical cores, here %(default)s")
    add("--output", type=Path, metavar="FILE", help="where to save the raw results (default: under build/bench)")
    add("--render", type=Path, metavar="FILE", help="measure nothing; write the docs from saved results")
    return parser


def _cores() -> int:
    physical = psutil.cpu_count(logical=False) or 1
    process = psutil.Process()
    return min(physical, len(process.cpu_affinity())) if hasattr(process, "cpu_affinity") else physical


def _chosen(listed: str | None, known: Collection[str], kind: str) -> list[str]:
    names = list(dict.fromkeys(known if listed is None else listed.split(",")))
    if unknown := [name for name in names if name not in known]:
        raise ValueError(f"there is no {kind} {unknown[0]!r}; choose from {', '.join(known)}")
    return names


def parse_options(argv: Sequence[str] | None = None) -> Options:
    parser = _parser()
    given = parser.parse_args(argv)
    try:
        available = [*BUILT_IN, *map(parse_peer, given.peer)]
        by_name = {server.name: server for server in available}
        if len(by_name) < len(available):
            raise ValueError("two servers have the same name")
        if min(given.rounds, given.threads) < 1:
            raise ValueError("--rounds and --threads must be at least 1")
        names = _chosen(given.servers, by_name, "server")
        baseline = given.baseline or (BASELINE.name if BASELINE.name in names else names[0])
        if baseline not in names:
            raise ValueError(f"the baseline must be one of {', '.join(names)}")
        workloads = _chosen(given.workloads, ALL_WORKLOADS, "workload")
    except ValueError as error:
        parser.error(str(error))
    servers = [by_name[name] for name in names]
    return Options(given.model, workloads, servers, baseline, given.rounds, given.threads, given.output, given.render)
