"""Runs the examples of a page in docs/, in a folder that has the files which they name."""

import re
import subprocess
from pathlib import Path

import numpy as np

from tests.support.adapters import control_vector_file, lora_file
from tests.support.media_files import noise
from tests.support.real_models import TEST_HOME, small_model
from tests.support.tiny_berts import bert_file
from tests.support.tiny_models import WIDTH, tiny_model
from tests.support.tiny_projectors import tiny_media_model

DOCS = Path(__file__).resolve().parents[2] / "docs"
PAGES = ["library.md", "llama-cpp-python.md"]


def tiny_lora(path, seed=0, architecture="llama"):
    random = np.random.default_rng(seed)
    halves = {"a": (4, WIDTH), "b": (WIDTH, 4)}
    tensors = {
        f"blk.0.attn_q.weight.lora_{half}": random.normal(size=shape).astype("f") for half, shape in halves.items()
    }
    return lora_file(path, architecture, tensors)


def tiny_coder(folder):
    return tiny_model("experts", folder, special_tokens={"fim_pre": 3, "fim_suf": 4, "fim_mid": 5})


def lay_out_files(folder):
    (made := folder / "made").mkdir()
    vision, projector = tiny_media_model("gemma3", made)
    files = {
        "model": small_model(),
        "vision": vision,
        "projector": projector,
        "base": tiny_model("experts", made),
        "coder": tiny_coder(made / "coder"),
        "embedder": bert_file(made, "embedder"),
        "reranker": bert_file(made, "reranker", labels=1),
    }
    for name, file in files.items():
        (folder / f"{name}.gguf").symlink_to(file)
    tiny_lora(folder / "pirate.gguf")
    tiny_lora(folder / "poet.gguf", seed=1)
    control_vector_file(folder / "cheerful.gguf", {1: np.ones(WIDTH, "f")})
    (folder / "cat.png").write_bytes(noise(0))


def run_examples(page, python, folder, environment):
    blocks = re.findall(r"^```python\n(.*?)^```", (DOCS / page).read_text(), re.DOTALL | re.MULTILINE)
    assert blocks
    (folder / "examples.py").write_text("\n".join(blocks))
    environment = {**environment, "KCPP_HOME": str(TEST_HOME), "HF_HUB_OFFLINE": "1"}
    done = subprocess.run(
        [python, "examples.py"], cwd=folder, env=environment, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return done
