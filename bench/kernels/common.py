"""The models and programs of the kernels' measurements."""

import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from bench.report import with_results
from bench.results import BenchError
from bench.servers import ROOT
from kcpp._errors import KcppError
from kcpp.models import resolve

PROGRAMS = ROOT / "build/adapter"
BACKEND = ROOT / "kcpp/engine/_native"
AVX2_BACKEND = ROOT / "build/llama.cpp/tree-avx2/bin"
THREADS = psutil.cpu_count(logical=False) or 1


@dataclass(frozen=True)
class Model:
    size: str
    quantization: str

    @property
    def name(self) -> str:
        return f"{self.size} {self.quantization}"

    def converted(self, kind: str) -> Path:
        return resolve(f"hf:HuggingFaceTB/SmolLM2-{self.size}-Instruct:{kind}").path

    def path(self) -> Path:
        if self.quantization != "Q4_K_M":
            return self.converted(self.quantization)
        path = ROOT / f"build/bench/SmolLM2-{self.size}-Instruct-Q4_K_M.gguf"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            output_of(PROGRAMS / "quantize", self.converted("F16"), path.with_suffix(".part"))
            path.with_suffix(".part").replace(path)
        return path


MODELS = (Model("360M", "Q8_0"), Model("1.7B", "Q4_K_M"))


def output_of(*command: object, given: str = "") -> str:
    result = subprocess.run(list(map(str, command)), input=given, capture_output=True, encoding="utf-8", check=False)
    if result.returncode != 0:
        raise BenchError(f"{command[0]} ended with {result.returncode}: {result.stderr.strip()[-500:]}")
    return result.stdout


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def write_section(page: Path, name: str, block: str) -> None:
    page.write_text(with_results(page.read_text(encoding="utf-8"), block, name), encoding="utf-8")


def run_main(main: Callable[[], None]) -> None:
    try:
        main()
    except (BenchError, KcppError, OSError) as error:
        sys.exit(f"bench: {error}")
