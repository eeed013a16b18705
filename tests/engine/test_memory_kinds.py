"""Tiny random models with each kind of memory, on llama.cpp."""

import os
import subprocess

import pytest

from kcpp.engine.generation_settings import GenerationSettings
from kcpp.engine.values import Chat, FinishReason, MemoryKind, Request
from tests.support.engines import complete, complete_all, opened
from tests.support.scripted import BUILD
from tests.support.tiny_models import KINDS, tiny_model

MEMORY_KINDS = {
    "window": MemoryKind.WINDOW,
    "recurrent": MemoryKind.RECURRENT,
    "hybrid": MemoryKind.RECURRENT,
    "experts": MemoryKind.REWINDABLE,
}


@pytest.fixture(scope="module", params=KINDS)
def tiny(request, tmp_path_factory):
    return request.param, tiny_model(request.param, tmp_path_factory.mktemp("tiny"))


def test_a_batch_writes_what_each_request_writes_alone(tiny):
    kind, path = tiny
    chats = [Chat([{"role": "user", "content": f"Tell me about {topic}. " * 12}]) for topic in ("ships", "owls", "tea")]
    with opened(path) as model:
        assert model.info.memory_kind is MEMORY_KINDS[kind]
        settings = GenerationSettings(temperature=0, max_length=8)
        together = complete_all(model, [Request(chat, settings) for chat in chats])
        alone = [complete(model, chat, temperature=0, max_length=8) for chat in chats]
    assert [text for text, _ in together] == [text for text, _ in alone]
    assert len({text for text, _ in together}) == len(chats)
    for text, finished in alone:
        assert (finished.reason, len(text.split())) == (FinishReason.LENGTH, 8)
        assert finished.usage.read_tokens <= 8


def test_the_rules_of_memory_rewinding_sharing_and_pausing_hold(tiny):
    result = subprocess.run(
        [BUILD / "sanitized" / "kcpp_tests", "--test-suite=real"],
        env={**os.environ, "KCPP_TEST_MODEL": str(tiny[1])},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert " 0 passed" not in result.stdout
