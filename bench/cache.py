"""`python -m bench.cache`: how far approximate reuse is from a cold read, and how long planning takes."""

import argparse
import json
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from pydoc_data.topics import topics
from statistics import mean

from bench import machine
from bench.programs import BACKEND, PROGRAMS, output_of, run_main, write_section
from bench.report import PAGE
from bench.results import BenchError
from kcpp.models import resolve

MODEL = "hf:HuggingFaceTB/SmolLM2-360M-Instruct:Q8_0"
MOST_DIVERGENCE = {"shift": 0.03, "splice": 0.01}
MOST_GROWTH = 1.2  # rounding alone moves a small divergence by a tenth
MOST_RECALL_LOST = 0.05
MOST_OLD_FACT = 0.01
LEAST_APPROXIMATE = 0.4
MOST_PLANNING_MS = 10

Record = dict[str, float]


@dataclass(frozen=True)
class Line:
    name: str
    figure: str
    limit: str
    holds: bool


def reference_prose() -> str:
    """The paragraphs of Python's manual, without its code, tables and repeats."""
    paragraphs = (" ".join(each.split()) for topic in topics.values() for each in re.split(r"\n\s*\n", topic))
    return "\n".join(dict.fromkeys(each for each in paragraphs if len(each) > 150 and each.endswith(".")))


def _mean(records: Sequence[Record], name: str) -> float:
    return mean(record[name] for record in records)


def _divergence(name: str, records: Sequence[Record], limit: float) -> Line:
    divergence, approximate = _mean(records, "divergence"), _mean(records, "approximate")
    figure = f"**{divergence:.4f}**; same best token {_mean(records, 'same_best'):.1%}; {approximate:.0%} approximate"
    return Line(name, figure, f"{limit}", divergence <= limit and approximate >= LEAST_APPROXIMATE)


def judge_drift(by_kind: dict[str, list[Record]]) -> list[Line]:
    lines = []
    for kind, limit in MOST_DIVERGENCE.items():
        series = by_kind[f"{kind}s"]
        growth = _mean(series[-10:], "divergence") / _mean(series[10:20], "divergence")
        lines += [
            _divergence(f"Divergence after one {kind}", by_kind[kind], limit),
            _divergence(f"Over {len(series)} {kind}s in a row", series, limit),
            Line(
                "Their last ten, against the second ten", f"**{growth:.2f}×**", f"{MOST_GROWTH}×", growth <= MOST_GROWTH
            ),
        ]
    new, old, cold_new, cold_old = (_mean(by_kind["fact"], name) for name in ("new", "old", "cold_new", "cold_old"))
    least = cold_new - MOST_RECALL_LOST
    return [
        *lines,
        Line(
            "Chance of the new entry's fact", f"**{new:.3f}**; cold {cold_new:.3f}", f"from {least:.3f}", new >= least
        ),
        Line(
            "Chance of the old entry's", f"**{old:.4f}**; cold {cold_old:.4f}", f"{MOST_OLD_FACT}", old <= MOST_OLD_FACT
        ),
    ]


def measure_drift(model: Path, text: str) -> list[Line]:
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder) / "prose.txt").write_text(text, encoding="utf-8")
        output = output_of(PROGRAMS / "cache_drift", BACKEND, model, file)
    by_kind: dict[str, list[Record]] = {}
    for record in map(json.loads, output.splitlines()):
        by_kind.setdefault(record.pop("kind"), []).append(record)
    return judge_drift(by_kind)


def measure_planning() -> list[Line]:
    return [
        Line(
            f"Planning, where all share {shared} tokens",
            f"**{ms:.1f} ms**",
            f"{MOST_PLANNING_MS} ms",
            0 < ms < MOST_PLANNING_MS,
        )
        for shared, ms in json.loads(output_of(PROGRAMS / "planner_speed")).items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=MODEL, help="with another model or text, the docs are left alone")
    parser.add_argument("--text", type=Path, metavar="FILE", help="prose of at least 28,000 tokens")
    options = parser.parse_args()
    model = resolve(options.model)
    text = options.text.read_text(encoding="utf-8") if options.text else reference_prose()
    lines = measure_planning() + measure_drift(model.path, text)
    rows = [f"| {line.name} | {line.figure} | {line.limit}{'' if line.holds else ', **missed**'} |" for line in lines]
    heading = [f"{model.name} on {machine.cpu_name()}.", "", "| | Measured | Limit |", "| --- | --- | --- |"]
    print(block := "\n".join(heading + rows))
    if options.model == MODEL and not options.text:
        write_section(PAGE, "cache", block)
    if not all(line.holds for line in lines):
        raise BenchError("a limit was missed")


if __name__ == "__main__":
    run_main(main)
