"""Asks llama.cpp itself about a GGUF file, through tests/native/model_probe.cpp."""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np

_PROGRAM = Path(__file__).resolve().parents[2] / "build" / "adapter" / "model_probe"


def _run(*arguments, text=""):
    result = subprocess.run([_PROGRAM, *arguments], input=text.encode(), capture_output=True, check=False)
    assert result.returncode == 0, result.stderr.decode(errors="replace")
    return result.stdout.decode()


def tokenize(model, texts):
    lines = _run("tokenize", model, text="".join(f"{text}\0" for text in texts)).splitlines()
    return [[int(token) for token in line.split()] for line in lines]


def logits(model, tokens):
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "logits"
        _run("logits", model, output, text=" ".join(map(str, tokens)))
        return np.fromfile(output, np.float32).reshape(len(tokens), -1)


def describe(model):
    return json.loads(_run("describe", model))
