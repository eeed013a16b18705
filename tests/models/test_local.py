"""Files and folders on this computer."""

import os
from pathlib import Path

import pytest

import otherarch
from kcpp.models import ResolvedModel, resolve
from tests.models.helpers import (
    CancelError,
    cancel_halfway,
    fake_gguf,
    heavy_imports,
    refusal,
    start_resolving,
    stored_files,
)
from tests.otherarch.checkpoints import edit_json, write_checkpoint

PAUSE_AT_START = "p.done == 0 and (print('converting'), input())"


@pytest.fixture
def folder(tmp_path):
    return write_checkpoint(tmp_path / "Tiny-1.5 é")


def converts(source):
    reports = []
    resolve(str(source), reports.append)
    return bool(reports)


def test_gguf_is_used_in_place(tmp_path, store, monkeypatch):
    path = tmp_path / "My model v1.5.gguf"
    path.write_bytes(fake_gguf())
    monkeypatch.chdir(tmp_path)
    assert resolve(path.name) == ResolvedModel(path, "My model v1.5")
    monkeypatch.setenv("HOME", str(tmp_path))
    assert resolve(f"~/{path.name}").path == path
    assert not store.exists()
    assert not heavy_imports(path)


def test_split_gguf(tmp_path):
    first, second = (tmp_path / f"big-0000{number}-of-00002.gguf" for number in (1, 2))
    second.write_bytes(fake_gguf())
    assert f"{first} is missing" in refusal(second)
    first.write_bytes(fake_gguf())
    assert resolve(str(second)).path == first


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "does not exist. Check the path"),
        (b"", "is empty. Download it again"),
        (b"\n<!DOCTYPE html><html>", "is a web page"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00", "is a Git LFS pointer"),
        (b'\x10\0\0\0\0\0\0\0{"a":', "is a safetensors file. Give the folder"),
        (b"PK\x03\x04", "is not a GGUF file"),
    ],
)
def test_bad_file(tmp_path, content, cause):
    path = tmp_path / "model.gguf"
    if content is not None:
        path.write_bytes(content)
    assert refusal(path).startswith(f"{path} {cause}")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("config.json", "holds no model weights"),
        ("a.gguf", "is a folder of GGUF files. Give the path of one, such as a.gguf"),
        ("pytorch_model.bin", "has no .safetensors weights"),
        ("adapter_config.json", "holds a LoRA adapter"),
    ],
)
def test_folder_without_weights(tmp_path, name, cause):
    (tmp_path / name).touch()
    assert refusal(tmp_path).startswith(f"{tmp_path} {cause}")


def test_names_that_are_no_path():
    assert "No model was named" in refusal(" ")
    assert "write hf:Owner/Repo:Q8_0" in refusal("Owner/Repo:Q8_0")
    assert "hf:models" not in refusal("models/missing.gguf")


def test_folder_is_converted_once(folder, store):
    before, reports = sorted(folder.iterdir()), []
    model = resolve(str(folder), reports.append)
    assert model.name == "Tiny-1.5 é-Q8_0"
    assert model.path.is_relative_to(store)
    assert {(report.action, report.name) for report in reports} == {("Converting", model.name)}
    assert sorted(folder.iterdir()) == before
    assert not converts(f"{folder}/../{folder.name}/")
    assert not heavy_imports(folder)


def test_change_converts_again_and_replaces_the_old_result(folder, store, monkeypatch):
    assert converts(folder)
    (folder / "README.md").write_text("no part of the model")
    assert not converts(folder)
    edit_json(folder / "tokenizer_config.json", chat_template="new")
    assert converts(folder)
    os.utime(folder / "model.safetensors", (1, 1))
    assert converts(folder)
    monkeypatch.setattr(otherarch, "VERSION", otherarch.VERSION + 1)
    assert converts(folder)
    assert stored_files(store) == ["Tiny-1.5 é-Q8_0.gguf"]


def test_folders_of_one_name_stay_apart(tmp_path):
    first, second = (resolve(str(write_checkpoint(tmp_path / str(seed) / "model", seed))) for seed in (1, 2))
    assert first.path.read_bytes() != second.path.read_bytes()


def test_folder_in_the_hugging_face_cache_is_named_after_its_repository(tmp_path):
    folder = write_checkpoint(tmp_path / "models--Owner--Tiny-Chat" / "snapshots" / "0123abc")
    assert resolve(str(folder)).name == "Tiny-Chat-Q8_0"


def test_conversion_error_names_the_folder(folder):
    edit_json(folder / "config.json", architectures=["FalconForCausalLM"])
    assert refusal(folder).startswith(f"Cannot convert {folder}: its architecture is FalconForCausalLM")


def test_store_that_cannot_be_written(folder, store):
    store.parent.write_text("a file where the folder should be")
    message = refusal(folder)
    assert message.startswith(f"Cannot store the model in {store}")
    assert "--downloaddir" in message


@pytest.mark.parametrize("error", [CancelError, KeyboardInterrupt])
def test_cancelled_conversion_leaves_nothing(folder, store, error):
    cancel_halfway(folder, "Converting", error)
    assert stored_files(store) == []
    assert converts(folder)


def test_leftovers_of_a_killed_conversion_are_removed(folder, store):
    with start_resolving(folder, PAUSE_AT_START) as process:
        assert process.stdout.readline() == "converting\n"
        process.kill()
    assert converts(folder)
    assert stored_files(store) == ["Tiny-1.5 é-Q8_0.gguf"]


def test_second_process_waits_for_the_first(folder):
    reports = []
    with start_resolving(folder, PAUSE_AT_START) as process:
        assert process.stdout.readline() == "converting\n"

        def let_it_finish(progress):
            reports.append(progress)
            if len(reports) == 1:
                print(file=process.stdin, flush=True)

        model = resolve(str(folder), let_it_finish)
        assert Path(process.stdout.readline().strip()) == model.path
    assert {report.total for report in reports} == {None}
