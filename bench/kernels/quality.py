"""`make check-kernels`: what kcpp's CPU kernels cost in accuracy, memory and load time. It fails outside the bounds."""

import json
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from pydoc_data.topics import topics
from statistics import median

import numpy as np
from numpy.typing import NDArray

from bench import machine
from bench.kernels.common import MODELS, THREADS, Model
from bench.programs import BACKEND, PROGRAMS, output_of, run_main, table, write_section
from bench.results import BenchError
from bench.servers import ROOT

QUALITY_PAGE = ROOT / "docs/kernels.md"
# Rounding alone moves the perplexity of 2,048 tokens by about as much as the bound allows.
PASSAGES = 16
PASSAGE_TOKENS = 512
TEXT = " ".join(" ".join(topics[name] for name in ("objects", "execmodel", "types")).split())
LOAD_ROUNDS = 3
OPEN_AND_READ = """
import json, pathlib, re, sys, time
from kcpp.engine.generation_settings import GenerationSettings
from kcpp.engine.load_settings import LoadSettings
from kcpp.engine.native import NativeModel
from kcpp.engine.values import Finished, Request
started = time.perf_counter()
model = NativeModel(pathlib.Path(sys.argv[1]), LoadSettings(kernels=sys.argv[2], context_size=2048, pool_size=2048))
seconds = time.perf_counter() - started
model.submit(1, Request(sys.stdin.read(), GenerationSettings(max_length=4)))
while not isinstance(model.wait_event()[1], Finished):
    pass
peak = re.search(r"VmHWM:\\s+(\\d+)", pathlib.Path("/proc/self/status").read_text())
print(json.dumps([seconds, int(peak[1]) * 1024]))
model.stop()
model.close()
"""


@dataclass(frozen=True)
class Check:
    name: str
    ours: float
    stock: float
    most: float
    digits: int

    def cells(self) -> list[str]:
        return [self.name, *(f"{value:,.{self.digits}f}" for value in (self.ours, self.stock, self.most))]


def _predictions(model: Path, kernels: str) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """The text's next tokens, and the log-probabilities of all tokens in their places."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "logits"
        output_of(PROGRAMS / "model_logits", BACKEND, kernels, THREADS, model, PASSAGES, path, given=TEXT)
        rows = np.fromfile(path, dtype=np.float32).reshape(PASSAGES * PASSAGE_TOKENS, -1)
    logits = rows[:, 1:] - rows[:, 1:].max(axis=1, keepdims=True)
    return rows[:, 0].astype(np.intp), logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))


def check_accuracy(model: Model) -> list[Check]:
    tokens, exact = _predictions(model.converted("F16"), "stock")

    def score(kernels: str) -> tuple[float, float]:
        found = _predictions(model.path(), kernels)[1]
        perplexity = np.exp(-found[np.arange(len(tokens)), tokens].mean(dtype=np.float64))
        return float(perplexity), float((np.exp(exact) * (exact - found)).sum(axis=1).mean(dtype=np.float64))

    stock = score("stock")
    checks = []
    for kernels, suffix in (("best", ""), ("avx2", ", AVX2")):
        perplexity, divergence = score(kernels)
        checks.append(Check(f"Perplexity{suffix}", perplexity, stock[0], 1.003 * stock[0], 3))
        checks.append(Check(f"Mean KL divergence from F16{suffix}", divergence, stock[1], 1.1 * stock[1], 5))
    return checks


def check_loading(model: Model) -> list[Check]:
    runs: dict[str, list[list[float]]] = {"auto": [], "stock": []}
    for _ in range(LOAD_ROUNDS):
        for kernels, results in runs.items():
            results.append(
                json.loads(output_of(sys.executable, "-c", OPEN_AND_READ, model.path(), kernels, given=TEXT[:2700]))
            )
    (seconds, peak), (stock_seconds, stock_peak) = (
        map(median, zip(*results, strict=True)) for results in runs.values()
    )
    return [
        Check("Peak memory, MB", peak / 1e6, stock_peak / 1e6, 1.05 * stock_peak / 1e6, 0),
        Check("Loading, s", seconds, stock_seconds, stock_seconds + model.path().stat().st_size / 1e9, 2),
    ]


def main() -> None:
    sections = [f"{machine.cpu_name()}, {THREADS} threads."]
    missed = []
    for model in MODELS:
        checks = check_accuracy(model) + check_loading(model)
        missed += [f"{model.name}: {check.name}" for check in checks if not check.ours <= check.most]
        sections.append(table([model.name, "kcpp", "llama.cpp", "Bound"], map(Check.cells, checks)))
        print(sections[-1], end="\n\n", flush=True)
    write_section(QUALITY_PAGE, "quality", "\n\n".join(sections))
    if missed:
        raise BenchError(f"outside the bounds: {'; '.join(missed)}")


if __name__ == "__main__":
    run_main(main)
