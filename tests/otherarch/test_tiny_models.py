"""The tiny random models have the properties that the engine's tests rely on."""

import numpy as np
import pytest

from tests.otherarch import probe
from tests.support.real_models import small_model
from tests.support.tiny_models import KINDS, tiny_model


@pytest.mark.parametrize("kind", KINDS)
def test_tiny_model(tmp_path, kind):
    model = tiny_model(kind, tmp_path)
    assert model.read_bytes() == tiny_model(kind, tmp_path / "again").read_bytes()
    assert probe.describe(model) == {
        "context": 4096,
        "window": 32 if kind == "window" else 0,
        "recurrent": kind == "recurrent",
        "hybrid": kind == "hybrid",
    }
    chat = ["<|im_start|>user\nHello there<|im_end|>\n"]
    assert probe.tokenize(model, chat) == probe.tokenize(small_model(), chat)

    tokens = np.random.default_rng(0).integers(300, 40000, 96)
    logits = probe.logits(model, tokens)
    assert np.isfinite(logits).all()
    runner_up, best = np.partition(logits, -2)[:, -2:].T
    assert np.median(best - runner_up) > 1

    tokens[:16] += 1
    changed = probe.logits(model, tokens).argmax(1) != logits.argmax(1)
    assert changed[48:].mean() > 0.15  # a window or more after the edit
