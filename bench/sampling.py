"""`python -m bench.sampling`: what samplers, bans and a schema cost. kcpp is measured against itself without them."""

import argparse
import json
import random
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from statistics import quantiles

import psutil

from bench import machine, texts
from bench.client import Request, complete
from bench.measures import FIRST_TOKEN, WRITING
from bench.options import DEFAULT_MODEL
from bench.programs import run_main, write_section
from bench.prose import Writer
from bench.report import PAGE
from bench.results import BenchError, Reply
from bench.servers import KCPP, ROOT, launch
from kcpp.models import resolve

SAMPLER_SPEED = ROOT / "build/adapter/sampler_speed"
BAN_COUNT = 10_000
REPLY_TOKENS = 48  # short, so that the two halves of a pair meet the same machine
Pair = tuple[Reply, Reply]


def bans_that_never_fire(seed: int) -> list[str]:
    """They begin with everyday words, so that the matcher has work to do, and end in one that nobody writes."""
    words = re.findall(r"[a-z]+", Writer("bans").passage(2000))
    chance = random.Random(seed)
    return [f"{' '.join(chance.choices(words, k=3))} qzx{number}" for number in range(BAN_COUNT)]


def pairs(port: int, count: int, plain: Request, vary: Callable[[int], Request]) -> Iterator[Pair]:
    """The plain reply and the varied one, back to back and in alternating order."""
    complete(port, [plain], 0)
    for number in range(count):
        order = 1 if number % 2 else -1
        first, second = complete(port, [plain, vary(number)][::order], number)[::order]
        yield first, second


def _slowdown(pair: Pair) -> float:
    return 100 * (WRITING.of([pair[0]]).rate / WRITING.of([pair[1]]).rate - 1)


def _delay(pair: Pair) -> float:
    return 1000 * (FIRST_TOKEN.of([pair[1]]).seconds - FIRST_TOKEN.of([pair[0]]).seconds)


def _row(name: str, values: list[float], unit: str) -> str:
    low, middle, high = quantiles(values)
    return f"| {name} | **{middle:+.1f}{unit}** | {low:+.1f} to {high:+.1f} |"


def measure_server(port: int, count: int) -> list[str]:
    prose = Request(texts.SHORT_PROMPT, REPLY_TOKENS, greedy=True)
    banned = list(pairs(port, count, prose, lambda number: replace(prose, bans=bans_that_never_fire(number))))
    if any(plain.text != varied.text for plain, varied in banned):
        raise BenchError("the bans changed a reply, so they fired")
    free = Request(texts.JSON_PROMPT, REPLY_TOKENS, greedy=True)
    # The title makes each schema new to the server, so nothing that it compiled before helps.
    shaped = list(pairs(port, count, free, lambda n: replace(free, schema=texts.RECORDS_SCHEMA | {"title": str(n)})))
    return [
        "| With | Median | Middle half of the pairs |\n| --- | --- | --- |",
        _row(f"{BAN_COUNT:,} bans: time for each token", list(map(_slowdown, banned)), "%"),
        _row(f"{BAN_COUNT:,} bans, first use: time to the first text", list(map(_delay, banned)), " ms"),
        _row("A JSON schema, first use: time for each token", list(map(_slowdown, shaped)), "%"),
    ]


def measure_samplers() -> list[str]:
    times = json.loads(subprocess.run([SAMPLER_SPEED], capture_output=True, check=True).stdout)
    return ["| Samplers | ms a token |\n| --- | --- |", *(f"| {name} | {ms:.3f} |" for name, ms in times.items())]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL, help="with another model, the docs are left alone")
    parser.add_argument("--pairs", type=int, default=100, choices=range(4, 1001), metavar="N")
    options = parser.parse_args()
    model = resolve(options.model)
    threads = psutil.cpu_count(logical=False) or 1
    with tempfile.TemporaryDirectory() as folder, launch(KCPP.command, model.path, threads, Path(folder)) as server:
        rows = measure_server(server.port, options.pairs)
    heading = f"{model.name} on {machine.cpu_name()}, {threads} threads, {options.pairs} pairs."
    block = "\n".join([heading, "", *rows, "", *measure_samplers()])
    print(block)
    if options.model == DEFAULT_MODEL and options.pairs >= parser.get_default("pairs"):
        write_section(PAGE, "sampling", block)


if __name__ == "__main__":
    run_main(main)
