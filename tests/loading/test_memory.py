"""What is too big is refused before it is loaded, with a size that fits."""

import re

import pytest

from kcpp._errors import ModelError
from kcpp.engine.embedding_values import EmbedderSettings
from kcpp.engine.inquiries import estimate_embedder, estimate_memory
from kcpp.engine.native_embedder import NativeEmbedder
from tests.loading.helpers import info_of, settings_from
from tests.support.real_models import small_model
from tests.support.servers import run_kcpp
from tests.support.toy_models import toy_model


def test_the_estimate_is_what_loading_takes(toy):
    flags = "--device none --rambudget 4000"
    estimate, info = estimate_memory(toy, settings_from(flags)), info_of(toy, flags)
    assert estimate == info.memory
    assert (estimate.context_size, estimate.pool_size) == (info.context_size, info.pool_size) == (512, 2048)
    assert estimate.at("RAM").weights == pytest.approx(info.weight_bytes, rel=0.02)


def test_the_context_that_is_offered_is_the_largest_that_fits(toy):
    flags = "--device none --rambudget 30 -c"
    with pytest.raises(ModelError, match=r"of RAM .* and 31 MB is free") as refusal:
        info_of(toy, flags, 16_000_000)
    offered = int(re.search(r"--contextsize (\d+) would fit", str(refusal.value))[1])
    assert info_of(toy, flags, offered).context_size == offered
    assert estimate_memory(toy, settings_from(flags, offered + 256)).fitting_context == offered
    assert info_of(toy, flags, offered + 256, "--nomemorycheck").context_size == offered + 256
    assert "--poolsize" in estimate_memory(toy, settings_from(flags, "512 --poolsize 99999")).problem


def test_the_models_beside_it_are_counted(toy):
    def in_ram(*words, embedders=()):
        return estimate_memory(toy, settings_from("--usecpu --poolsize 512", *words), embedders).at("RAM")

    embedder = (toy, EmbedderSettings())
    alone, drafted, embedding = in_ram(), in_ram("--draftmodel", toy), in_ram(embedders=[embedder])
    assert alone.companions == 0
    assert drafted.companions > alone.weights + alone.context
    assert embedding.companions == estimate_embedder(*embedder).at("RAM").total > alone.weights
    tight = settings_from("--usecpu --rambudget", (embedding.companions >> 20) + 1)
    assert not estimate_memory(toy, tight).problem
    assert estimate_memory(toy, tight, [embedder]).problem


def test_an_embedding_model_that_is_too_big_is_refused(toy, monkeypatch):
    monkeypatch.setattr("kcpp.engine.machine.available_memory", lambda: 100_000)
    with pytest.raises(ModelError, match="would fit"):
        NativeEmbedder(toy, EmbedderSettings())


def test_a_context_that_was_not_asked_for_gives_way(tmp_path):
    info = info_of(toy_model(tmp_path / "long.gguf", metadata={".context_length": 8192}), "-dev none --rambudget 10")
    assert 2048 <= info.context_size < 8192
    assert f"The context is {info.context_size} tokens, since no more fit in memory." in info.notes


def test_a_model_that_is_too_big_is_refused_unless_it_is_mapped():
    flags = ["--usecpu", "-c", 256, "--rambudget", 100]
    result = run_kcpp(small_model(), "--port", 0, *flags, scripted=False)
    assert (result.returncode, result.stderr.count("\n")) == (3, 1)
    assert re.search(r"Q8_0.gguf: it needs .* A model of up to \d\d MB would fit.* --usemmap", result.stderr)
    assert not estimate_memory(small_model(), settings_from(*flags, "--usemmap")).problem
