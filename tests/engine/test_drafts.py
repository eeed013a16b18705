"""Draft models and trained drafters on llama.cpp. The C++ cases fix the costs, so that drafts are always made."""

import os
import subprocess

import gguf
import pytest

from kcpp._errors import ModelError
from tests.support.engines import complete, opened
from tests.support.real_models import small_model
from tests.support.scripted import BUILD
from tests.support.tiny_drafters import eagle3_drafter, plain_model, qwen_with_prediction_layer

PAIRS = {
    "own prediction layer": (qwen_with_prediction_layer, None),
    "prediction layer in a file": (
        lambda path: qwen_with_prediction_layer(path, layer=False),
        lambda path: qwen_with_prediction_layer(path, trunk=False),
    ),
    "EAGLE-3": (plain_model, eagle3_drafter),
    "draft model": (plain_model, lambda path: plain_model(path, layers=1)),
    "hybrid draft model": (plain_model, qwen_with_prediction_layer),
}


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    return plain_model(tmp_path_factory.mktemp("target") / "target.gguf")


@pytest.mark.parametrize("pair", PAIRS)
def test_a_drafter_saves_steps_and_changes_no_text(pair, tmp_path):
    make_model, make_drafter = PAIRS[pair]
    files = {"KCPP_TEST_MODEL": str(make_model(tmp_path / "model.gguf"))}
    files |= {"KCPP_TEST_DRAFTER": str(make_drafter(tmp_path / "drafter.gguf"))} if make_drafter else {}
    command = [BUILD / "adapter" / "kcpp_tests", "--test-suite=real drafter"]
    result = subprocess.run(command, env=os.environ | files, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    assert " 0 passed" not in result.stdout


def test_prediction_layers_are_used_unless_turned_off(tmp_path):
    path = qwen_with_prediction_layer(tmp_path / "model.gguf")
    for settings, is_used in (({"no_draft": False}, True), ({"no_draft": False, "no_mtp": True}, False), ({}, False)):
        with opened(path, **settings) as model:
            assert any("multi-token prediction" in note for note in model.info.notes) == is_used


def test_a_draft_model_with_another_vocabulary_is_refused_with_the_reason(target, tmp_path):
    path = plain_model(tmp_path / "other.gguf", layers=1)
    tokens = gguf.GGUFReader(path, "r+").fields["tokenizer.ggml.tokens"]
    tokens.parts[tokens.data[49000]][-1] = ord("#")
    del tokens
    with pytest.raises(
        ModelError, match=r"draft model other.gguf .* another vocabulary \(token 49000 is .*#\", against"
    ):
        opened(target, no_draft=False, draft_model=str(path))


@pytest.mark.parametrize(
    ("flaw", "reason"),
    [({"target_width": 96}, "width 96, and this one has 64"), ({"target_layers": (1, 2, 9)}, "reads layer 9")],
)
def test_a_drafter_for_another_model_is_refused_with_the_reason(target, tmp_path, flaw, reason):
    with pytest.raises(ModelError, match=reason):
        opened(target, no_draft=False, draft_model=str(eagle3_drafter(tmp_path / "eagle.gguf", **flaw)))


def test_greedy_text_of_a_real_model_differs_only_at_a_near_tie():
    code = "def area(width, height):\n    if width < 0 or height < 0:\n        raise ValueError('negative')\n"
    prompt = f"{code}    return width * height\n\n\n# The same again:\ndef area("
    with opened(small_model(), threads=1, no_draft=False) as model:
        drafted, finished = complete(model, prompt, temperature=0, max_length=32)
        plain, alone = complete(model, prompt, temperature=0, max_length=32, cache_prompt=False)
    assert (finished.usage.accepted_drafts > 8, alone.usage.drafted_tokens) == (True, 0)
    # A copy has no near ties; what follows it may.
    copy = code.removeprefix("def area(")
    assert drafted[: len(copy)] == plain[: len(copy)] == copy
