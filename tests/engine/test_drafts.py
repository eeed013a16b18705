"""Draft models and trained drafters on llama.cpp. The C++ cases fix the costs, so that drafts are always made."""

import os
import subprocess

import gguf
import pytest

from bench import texts
from kcpp._errors import ModelError
from kcpp.engine.generation_settings import GenerationSettings
from kcpp.engine.values import Finished, Request
from tests.support.engines import opened
from tests.support.real_models import small_model
from tests.support.scripted import BUILD
from tests.support.tiny_drafters import dflash_drafter, eagle3_drafter, plain_model, qwen_with_prediction_layer

PAIRS = {
    "own prediction layer": (qwen_with_prediction_layer, None),
    "prediction layer in a file": (
        lambda path: qwen_with_prediction_layer(path, layer=False),
        lambda path: qwen_with_prediction_layer(path, trunk=False),
    ),
    "EAGLE-3": (plain_model, eagle3_drafter),
    "DFlash": (plain_model, dflash_drafter),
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
    files |= {"KCPP_TEST_DRAFTER_IS_WRONG": "1"} if pair == "DFlash" else {}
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


def scored_reply(model, prompt, **settings):
    model.submit(0, Request(prompt, GenerationSettings(temperature=0, max_length=60, top_logprobs=2, **settings)))
    scores = []
    while not isinstance(event := model.wait_event()[1], Finished):
        scores += getattr(event, "scores", ())
    return scores, event.usage


def test_greedy_text_of_a_real_model_differs_only_at_a_near_tie():
    prompt = texts.EDIT_PROMPT
    with opened(small_model(), threads=1, no_draft=False) as model:
        drafted, usage = scored_reply(model, prompt)
        plain, plain_usage = scored_reply(model, prompt, cache_prompt=False)
    assert (usage.accepted_drafts > 10, plain_usage.drafted_tokens) == (True, 0)
    for one, other in zip(drafted, plain, strict=True):
        assert one.logprob == pytest.approx(other.logprob, abs=0.3)
        if one.token != other.token:
            best, second = other.alternatives
            assert (one.token, best.logprob - second.logprob < 0.3) == (second.token, True)
            break
