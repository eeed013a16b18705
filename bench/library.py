"""`python -m bench.library`: what the Python library costs, and what its batch gains."""

import argparse
import itertools
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import kcpp
from bench import machine
from bench.options import DEFAULT_MODEL
from bench.programs import run_main, table, write_section
from bench.report import PAGE
from kcpp.engine.generation_settings import GenerationSettings
from kcpp.engine.load_settings import LoadSettings
from kcpp.engine.native import NativeModel
from kcpp.engine.values import Finished, Request
from kcpp.models import resolve

ROUNDS = 7
STREAM_TOKENS, BATCH_TOKENS = 256, 64
TOPICS = ("a lighthouse", "a ferry", "a glacier", "a clockmaker", "an orchard", "a desert", "a violin", "a fox")
SAMPLING: kcpp.CompletionOptions = {"ban_eos_token": True, "seed": 1}
_numbers = itertools.count()


def prompt(topic: str) -> str:
    """Each starts differently, so that no measure gains from another's cache."""
    return f"{next(_numbers)}. Here is a story about {topic}."


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def import_seconds(statement: str) -> float:
    program = f"import time; start = time.perf_counter(); {statement}; print(time.perf_counter() - start)"
    return float(subprocess.check_output([sys.executable, "-c", program]))


def engine_alone(engine: NativeModel) -> None:
    """Python sleeps until the reply is whole."""
    settings = GenerationSettings.parse({**SAMPLING, "max_tokens": STREAM_TOKENS})
    engine.submit(next(_numbers), Request(prompt(TOPICS[0]), settings, stream=False))
    while (event := engine.wait_event()) and not isinstance(event[1], Finished):
        pass


def one_round(model: kcpp.Model, engine: NativeModel) -> list[float]:
    streamed, short = SAMPLING.copy(), SAMPLING.copy()
    streamed["max_tokens"], short["max_tokens"] = STREAM_TOKENS, BATCH_TOKENS
    alone = seconds(lambda: engine_alone(engine))
    stream = seconds(lambda: list(model.stream(prompt(TOPICS[0]), **streamed)))
    in_turn = seconds(lambda: [model.complete(prompt(topic), **short) for topic in TOPICS])
    together = seconds(lambda: model.complete_many(map(prompt, TOPICS), **short))
    imports = [1000 * import_seconds(statement) for statement in ("import kcpp", "from kcpp import load")]
    return [*imports, STREAM_TOKENS / stream, alone / stream, in_turn / together]


def measure(path: Path, rounds: int) -> list[list[float]]:
    engine = NativeModel(path, LoadSettings.parse({"no_draft": True, "no_disk_cache": True}))
    try:
        with kcpp.load(path, no_draft=True) as model:
            return [one_round(model, engine) for _ in range(rounds + 1)][1:]
    finally:
        engine.stop()
        engine.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="With any option, the docs are left alone.")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--rounds", type=int, default=ROUNDS, choices=range(1, 101), metavar="N")
    options = parser.parse_args()
    model = resolve(options.model)
    measures = [
        ("`import kcpp`", "{:.1f} ms", "At most 150 ms"),
        ("The first use of `kcpp.load`, which imports NumPy and pydantic", "{:.0f} ms", ""),
        ("One stream", "{:.0f} tokens/s", ""),
        ("That, as a share of the engine's own speed", "{:.3f}", "At least 0.97"),
        ("Eight prompts at once finish sooner than in turn", "{:.2f}×", "At least 2.5×"),
    ]
    rows = (
        [name, form.format(median(values)), f"{form.format(min(values))} to {form.format(max(values))}", target]
        for (name, form, target), *values in zip(measures, *measure(model.path, options.rounds), strict=True)
    )
    block = f"{machine.cpu_name()}; {model.name}; rounds: {options.rounds}.\n\n"
    block += table(["", "Median", "Range", "Target"], rows)
    print(block)
    if options == parser.parse_args([]):
        write_section(PAGE, "library", block)


if __name__ == "__main__":
    run_main(main)
