"""A real model for tests, fetched once into build/test-home whatever KCPP_HOME a test has set."""

import os
from functools import cache
from pathlib import Path
from unittest import mock

from kcpp.models import resolve

SMALL_MODEL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
VISION_MODEL = "hf:HuggingFaceTB/SmolVLM-256M-Instruct:Q8_0"
TEST_HOME = Path(__file__).resolve().parents[2] / "build" / "test-home"


def fetched(source: str) -> Path:
    with mock.patch.dict(os.environ, KCPP_HOME=str(TEST_HOME)):
        return resolve(source).path


@cache
def small_model(quant: str = "Q8_0") -> Path:
    """SmolLM2-135M-Instruct as a GGUF file. It is shared, so tests must not change it."""
    return fetched(f"{SMALL_MODEL}:{quant}")


@cache
def small_model_folder() -> Path:
    """The safetensors folder that small_model() was converted from. It is shared too."""
    small_model()
    weights = (TEST_HOME / "models" / "hub").glob("*--smollm2-135m-instruct/*/model.safetensors")
    return max(weights, key=lambda path: path.stat().st_mtime).parent


if __name__ == "__main__":
    # The longest downloads, which `make test` fetches while llama.cpp compiles.
    small_model()
    fetched(VISION_MODEL)
