"""A converted old file computes what transformers computes from the same weights."""

from functools import partial

import gguf
import pytest

import otherarch
from otherarch._legacy import _records
from tests.otherarch import probe
from tests.otherarch.old_families import (
    as_gpt2,
    as_gptj,
    as_llama,
    as_mpt,
    as_neox,
    error_of,
    random_model,
    round_weights,
)
from tests.otherarch.old_files import write_gguf_v1, write_in_parts

# ggml reads GELU from a table of F16 values.
EXACT, WITH_GELU, QUANTIZED = 1e-4, 2e-3, 0.04
SEQUENTIAL = {"use_parallel_residual": False}
FAMILIES = {
    "gpt2": ("gpt2", {}, as_gpt2),
    "gpt2-own-head": ("gpt2", {"tie_word_embeddings": False}, as_gpt2),
    "gpt2-oldest": ("gpt2", {}, partial(as_gpt2, oldest=True)),
    "starcoder": ("gpt_bigcode", {}, as_gpt2),
    "gptj": ("gptj", {}, as_gptj),
    "gptj-oldest": ("gptj", {}, partial(as_gptj, oldest=True)),
    "neox": ("gpt_neox", {}, as_neox),
    "neox-sequential": ("gpt_neox", SEQUENTIAL, as_neox),
    "pythia-oldest": ("gpt_neox", {}, partial(as_neox, oldest=True)),
    "redpajama-oldest": ("gpt_neox", SEQUENTIAL | {"rotary_pct": 1.0}, partial(as_neox, oldest=True)),
    "mpt": ("mpt", {}, as_mpt),
    "mpt-clipped": ("mpt", {"attn_config": {"clip_qkv": 1.0}}, as_mpt),
}


def converted(path, **options):
    otherarch.convert_legacy(path, path.with_name("out.gguf"), **options)
    return path.with_name("out.gguf")


def settings_of(path):
    return {key.partition(".")[2]: field.contents() for key, field in gguf.GGUFReader(path).fields.items()}


@pytest.mark.parametrize("family", FAMILIES)
def test_family(tmp_path, family):
    model_type, changes, lay_out = FAMILIES[family]
    model = random_model(model_type, **changes)
    assert error_of(converted(lay_out(model).write(tmp_path / "old.bin")), model) < WITH_GELU


@pytest.mark.parametrize("container", ["ggml", "ggmf", "ggjt1", "ggjt2", "ggjt3"])
def test_llama(tmp_path, container):
    model = random_model("llama", rms_norm_eps=5e-6 if container == "ggjt3" else 1e-6)
    assert error_of(converted(as_llama(model, container).write(tmp_path / "old.bin")), model) < EXACT


def test_llama_2_with_grouped_heads(tmp_path):
    model = random_model("llama", num_key_value_heads=2, rms_norm_eps=1e-5)
    assert error_of(converted(as_llama(model).write(tmp_path / "old.bin")), model) < EXACT


def test_code_llama_is_known_by_its_name(tmp_path):
    model = random_model("llama", rms_norm_eps=1e-5, rope_parameters={"rope_type": "default", "rope_theta": 1e6})
    assert error_of(converted(as_llama(model).write(tmp_path / "CodeLlama-7b.ggmlv3.bin")), model) < EXACT


@pytest.mark.parametrize(("type_name", "tolerance"), [("F32", EXACT), ("Q4_0", QUANTIZED)])
def test_llama_in_parts(tmp_path, monkeypatch, type_name, tolerance):
    monkeypatch.setattr(_records, "VALUES_AT_ONCE", 64 * 21)
    model = random_model("llama")
    path = write_in_parts(as_llama(model, "ggmf"), tmp_path / "old.bin", 2, type_name=type_name, generation="A")
    round_weights(model, type_name, "A")
    assert error_of(converted(path), model) < tolerance


@pytest.mark.parametrize(
    ("family", "type_name", "generation"),
    [
        ("gpt2", "Q4_0", "P"),
        ("gpt2-oldest", "F16", "A"),
        ("starcoder", "Q5_0", "B"),
        ("gptj", "Q4_1", "P"),
        ("gptj", "Q4_2", "A"),
        ("neox", "Q5_1", "A"),
        ("neox", "Q8_0", "B"),
        ("mpt", "Q4_0", "C"),
    ],
)
def test_quantized_family(tmp_path, family, type_name, generation):
    model_type, changes, lay_out = FAMILIES[family]
    model = random_model(model_type, **changes)
    old = lay_out(model, quantization_version=max(0, "PABC".index(generation) - 1))
    path = converted(old.write(tmp_path / "old.bin", type_name, generation))
    round_weights(model, type_name, generation, turned=".c_" if family == "gpt2" else "")
    assert error_of(path, model) < QUANTIZED


@pytest.mark.parametrize("family", ["gptj", "neox"])
def test_these_models_would_show_rows_in_the_wrong_order(tmp_path, monkeypatch, family):
    monkeypatch.setattr(_records.Rows, "picked", lambda rows, _order: rows)
    model_type, changes, lay_out = FAMILIES[family]
    model = random_model(model_type, **changes)
    assert error_of(converted(lay_out(model).write(tmp_path / "old.bin")), model) > 2 * QUANTIZED


@pytest.mark.parametrize(("model_type", "heads"), [("gpt_bigcode", 1), ("gpt2", 4)])
def test_only_starcoder_gets_one_key_head(tmp_path, model_type, heads):
    path = converted(as_gpt2(random_model(model_type)).write(tmp_path / "old.bin"))
    assert settings_of(path)["attention.head_count_kv"] == heads


def test_a_forced_version_says_what_the_header_does_not(tmp_path):
    model = random_model("gpt_neox", **SEQUENTIAL)
    path = as_neox(model, oldest=True).write(tmp_path / "old.bin", "Q4_0", "B")
    round_weights(model, "Q4_0", "B")
    assert error_of(converted(path, forced_version=404), model) < QUANTIZED
    for wrong in (0, 402, 403):
        assert error_of(converted(path, forced_version=wrong), model) > 2 * QUANTIZED


@pytest.mark.parametrize("model_type", ["llama", "gpt2"])
def test_gguf_version_1(tmp_path, model_type):
    model = random_model(model_type)
    old = as_llama(model) if model_type == "llama" else as_gpt2(model)
    modern = gguf.GGUFReader(converted(old.write(tmp_path / "old.bin")))
    later_keys = ("GGUF.", "otherarch.", "tokenizer.ggml.pre", "tokenizer.ggml.token_type")
    values = {key: field.contents() for key, field in modern.fields.items() if not key.startswith(later_keys)}
    if model_type == "gpt2":
        values["tokenizer.ggml.tokens"] = old.tokens
    tensors = {each.name: (0, each.data.shape, each.data.tobytes()) for each in modern.tensors}
    (tmp_path / "v1").mkdir()
    path = converted(write_gguf_v1(tmp_path / "v1" / "old.gguf", values, tensors))
    assert error_of(path, model) < WITH_GELU
    assert probe.tokenize(path, ["a b"]) == ([[1, 259, 261, 263]] if model_type == "llama" else [[97, 32, 98]])
