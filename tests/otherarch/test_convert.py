"""Conversion as a job: its progress, its memory, and what it says about files that it cannot use."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from safetensors.numpy import save_file

import otherarch
from tests.otherarch.checkpoints import edit_json, random_weights, write_checkpoint


@pytest.fixture
def folder(tmp_path):
    return write_checkpoint(tmp_path / "model")


@pytest.fixture
def output(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out" / "model.gguf"


def refusal(folder, output, output_type="Q8_0"):
    with pytest.raises(otherarch.ConversionError) as caught:
        otherarch.convert(folder, output, output_type)
    assert not list(output.parent.iterdir())
    assert "\n" not in str(caught.value)
    return str(caught.value)


def test_progress_runs_from_nothing_to_all(folder, output):
    reports = []
    otherarch.convert(folder, output, on_progress=lambda done, total: reports.append((done, total)))
    done, totals = zip(*reports, strict=True)
    assert list(done) == sorted(set(done))
    assert done[0] == 0
    assert set(totals) == {done[-1]}


def test_interruption_leaves_the_old_file_and_nothing_else(folder, output):
    def interrupt(done, total):
        if done > total / 2:
            raise KeyboardInterrupt

    output.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt):
        otherarch.convert(folder, output, on_progress=interrupt)
    assert [path.read_bytes() for path in output.parent.iterdir()] == [b"old"]


def test_memory_is_less_than_one_large_tensor(tmp_path, folder, output):
    otherarch.convert(folder, output)  # so that imports are not counted
    large = write_checkpoint(tmp_path / "large", vocab_size=16384, hidden_size=1024, num_hidden_layers=1)
    tracemalloc.start()
    try:
        otherarch.convert(large, output)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    embedding_bytes = 16384 * 1024 * 4
    assert peak < embedding_bytes / 2


def test_needs_neither_pytorch_nor_kcpp(folder, output):
    script = "import otherarch, pathlib, sys; otherarch.convert(*map(pathlib.Path, sys.argv[1:])); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script, folder, output], text=True).split()
    assert output.exists()
    assert not {"torch", "transformers", "tokenizers", "safetensors", "kcpp"} & set(modules)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows(folder, output, encoding):
    otherarch.convert(folder, output)
    expected = output.read_bytes()
    for path in folder.glob("*.json"):
        path.write_text(path.read_text(encoding="utf-8"), encoding=encoding, newline="\r\n")
    otherarch.convert(folder, output)
    assert output.read_bytes() == expected


def test_half_of_a_character_in_a_template_is_damage(folder, output):
    (folder / "tokenizer_config.json").write_text('{"chat_template": "\\ud800"}')
    assert refusal(folder, output).startswith("tokenizer_config.json is damaged")


def test_other_weights_in_the_folder_are_left_alone(tmp_path, folder, output):
    otherarch.convert(folder, output)
    expected = output.read_bytes()
    sharded = write_checkpoint(tmp_path / "sharded", shards=3)
    for name in ("consolidated.safetensors", "._model.safetensors", "optimizer.safetensors"):
        (sharded / name).write_bytes(b"not the model")
    otherarch.convert(sharded, output)
    assert output.read_bytes() == expected


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"architectures": ["OlmoForCausalLM"]}, "is OlmoForCausalLM, and only these can be converted: Llama"),
        ({"vocab_size": 10**10}, "wrong at vocab_size"),
        ({"max_position_embeddings": 2**32}, "wrong at max_position_embeddings"),
        ({"architectures": None, "model_type": "mamba"}, "architecture is mamba"),
        ({"quantization_config": {"quant_method": "awq"}}, "already quantized, with awq"),
        ({"rope_scaling": {"type": "dynamic", "factor": 2}}, "RoPE scaling of type 'dynamic'"),
        ({"rope_parameters": {"rope_type": "yarn", "factor": 2, "beta_fast": 8}}, "its own beta_fast"),
        ({"rope_scaling": {"type": "linear"}}, "has no factor"),
        ({"partial_rotary_factor": 0.5}, "partial_rotary_factor"),
        ({"hidden_act": "gelu"}, "hidden_act 'gelu'"),
        ({"hidden_size": "wide"}, "config.json is wrong at hidden_size"),
        ({"num_hidden_layers": None}, "config.json is wrong at num_hidden_layers"),
        ({"num_key_value_heads": 3}, "do not fit together"),
        ({"num_hidden_layers": 3}, "lack model.layers.2."),
        ({"num_hidden_layers": 1}, "hold model.layers.1."),
        ({"tie_word_embeddings": False}, "lack lm_head.weight"),
        ({"intermediate_size": 128}, "has the shape [96, 64], but config.json implies [128, 64]"),
        ({"vocab_size": 258}, "'</s>' has id 258, but the model has only 258 ids"),
    ],
)
def test_bad_config(folder, output, changes, message):
    edit_json(folder / "config.json", **changes)
    assert message in refusal(folder, output)


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("config.json", None, "config.json is missing"),
        ("config.json", lambda data: data[:-1] + b",}", "config.json is not valid JSON (line"),
        ("config.json", lambda data: b"[" * 100_000, "config.json is damaged"),
        ("config.json", lambda data: b"1" * 5000, "config.json is damaged"),
        ("config.json", lambda data: b"[]", "config.json is wrong at the top level"),
        ("config.json", lambda data: b"\xe9" + data, "config.json is not UTF-8"),
        ("config.json", lambda data: b"<!DOCTYPE html>", "config.json is a web page"),
        ("tokenizer.json", None, "tokenizer.json is missing"),
        ("tokenizer_config.json", None, "no file names the token that ends a text"),
        ("model.safetensors", None, "no .safetensors weights"),
        ("model.safetensors", lambda data: b"", "model.safetensors is empty"),
        ("model.safetensors", lambda data: data[:-1], "model.safetensors is incomplete"),
        ("model.safetensors", lambda data: data[:100], "model.safetensors is damaged"),
        ("model.safetensors", lambda data: data.replace(b"F32", b"F16"), "model.safetensors is damaged"),
        ("model.safetensors", lambda data: b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
    ],
)
def test_bad_file(folder, output, name, damage, message):
    if damage:
        (folder / name).write_bytes(damage((folder / name).read_bytes()))
    else:
        (folder / name).unlink()
    assert message in refusal(folder, output)


def test_missing_shard(tmp_path, output):
    folder = write_checkpoint(tmp_path / "sharded", shards=3)
    (folder / "model-00002-of-00003.safetensors").unlink()
    assert "model-00002-of-00003.safetensors is missing" in refusal(folder, output)


@pytest.mark.parametrize(
    ("value", "output_type", "message"),
    [
        (np.float32("nan"), "Q8_0", "NaN or infinity"),
        (np.float32(1e6), "F16", "too large for F16"),
        (np.int8(1), "Q8_0", "is stored as I8"),
        (np.float32(1), "Q4_K_M", "Q4_K_M is not a type that can be written"),
    ],
)
def test_weights_that_cannot_be_written(folder, output, value, output_type, message):
    weights = random_weights() | {"model.layers.1.mlp.up_proj.weight": np.full((96, 64), value)}
    save_file(weights, folder / "model.safetensors")
    assert message in refusal(folder, output, output_type)
