"""`make bench-kernels`: kcpp's CPU kernels against llama.cpp's, on two models and on an 8B model's shapes."""

import argparse

from gguf import GGMLQuantizationType

from bench import machine
from bench.kernels import summary, timing
from bench.kernels.common import MODELS, THREADS
from bench.programs import BACKEND, PROGRAMS, output_of, run_main, table, write_section
from bench.report import PAGE

TYPES = ("Q8_0", "Q4_0", "Q4_K", "Q5_K", "Q6_K")
# Columns, rows, experts, and the numbers of tokens. The output layer sees only the tokens that want logits.
SHAPES = {
    "Query, 4096 × 4096": (4096, 4096, 1, (1, 8, 256)),
    "Key, 1024 × 4096": (4096, 1024, 1, (1, 8, 256)),
    "Up, 14336 × 4096": (4096, 14336, 1, (1, 8, 256)),
    "Down, 4096 × 14336": (14336, 4096, 1, (1, 8, 256)),
    "Output, 128256 × 4096": (4096, 128256, 1, (1, 8)),
    "8 of 128 experts, 768 × 2048": (2048, 768, 128, (1, 8, 256)),
}


def _shape_cell(kind: str, columns: int, rows: int, experts: int, tokens: tuple[int, ...]) -> str:
    ratios = output_of(
        PROGRAMS / "shape_speed", BACKEND, THREADS, int(GGMLQuantizationType[kind]), columns, rows, experts, *tokens
    )
    return " / ".join(f"{float(ratio):.2f}" for ratio in ratios.split())


def measure_shapes() -> str:
    rows = ([name, *(_shape_cell(kind, *shape) for kind in TYPES)] for name, shape in SHAPES.items())
    return (
        "The matrices of an 8B model and of a mixture of experts, with random weights. "
        "Speed as a multiple of llama.cpp's, for 1 / 8 / 256 tokens:\n\n" + table(["Matrix", *TYPES], rows)
    )


def _peer(text: str) -> tuple[str, str]:
    name, _, command = text.partition("=")
    if not name or not command or name in timing.BUILDS:
        raise argparse.ArgumentTypeError("it must be NAME=COMMAND, with a new name")
    return name, command


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--rounds", type=int, default=3, choices=range(1, 100), metavar="N", help="fewer than 3 only prints"
    )
    parser.add_argument(
        "--peer", type=_peer, action="append", default=[], metavar="NAME=COMMAND", help="a program like llama-bench"
    )
    options = parser.parse_args()
    sections = [f"{machine.cpu_name()}, {THREADS} threads, {options.rounds} rounds."]
    models = []
    for model in MODELS:
        models.append(timing.measure(model.name, model.path(), options.rounds, dict(options.peer)))
        sections.append(summary.describe(models[-1]))
        print(sections[-1], end="\n\n", flush=True)
    sections.append(measure_shapes())
    print(sections[-1])
    if options.rounds >= parser.get_default("rounds"):
        PAGE.with_name("kernels.svg").write_text(summary.chart_svg(models), encoding="utf-8")
        write_section(
            PAGE, "kernels", "\n\n".join(["![Tokens a second, with each one's kernels](kernels.svg)", *sections])
        )


if __name__ == "__main__":
    run_main(main)
