"""The models and settings of the kernels' measurements."""

from dataclasses import dataclass
from pathlib import Path

import psutil

from bench.programs import PROGRAMS, output_of
from bench.servers import ROOT
from kcpp.models import resolve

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
