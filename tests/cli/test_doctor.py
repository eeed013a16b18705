import json
import os
import platform
import shutil
from pathlib import Path

import pytest

import kcpp
from kcpp.cli import main
from tests.support.servers import run_kcpp


def findings(report):
    return {line[:8].strip(): line[9:] for line in report.splitlines()}


@pytest.fixture
def private_folder(tmp_path, scripted_file):
    folder = tmp_path / "Zebra's drafts"
    folder.mkdir()
    shutil.copy(scripted_file, folder / "story.gguf")
    return folder


def test_it_describes_the_machine_and_writes_nothing():
    result = run_kcpp("--doctor", scripted=False)
    found = findings(result.stdout)
    assert (result.returncode, result.stderr) == (0, "")
    assert found["kcpp"] == f"{kcpp.__version__}, as a checkout"
    assert found["Python"].startswith(platform.python_version())
    assert "cpu" in found["Modules"]
    assert found["Flags"] == "none"
    assert {"System", "CPU", "RAM", "GPU", "Data", "Cache", "Stored"} <= found.keys()
    assert list(Path(os.environ["KCPP_HOME"]).iterdir()) == []


def test_it_tries_a_model_and_shows_nothing_private(private_folder, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "zebra-token")
    config = private_folder / "zebra.kcpps"
    secrets = {"password": "zebra-key", "allowhost": ["zebra.example"], "gendefaults": {"memory": "Zebra is sad."}}
    config.write_text(json.dumps({"model": str(private_folder / "story.gguf"), "kernels": "stock", **secrets}))
    result = run_kcpp("--doctor", config, "--contextsize", 512, "--cachedir", private_folder / "cache")
    found = findings(result.stdout)
    assert result.returncode == 0, result.stdout
    assert found["File"].startswith("story.gguf")
    assert found["Trial"].startswith("wrote 16 tokens")
    for flag in ("--contextsize 512", "--kernels stock", "--password (hidden)", "--model (hidden)"):
        assert flag in found["Flags"]
    assert "HF_TOKEN" in found["Set"]
    assert "zebra" not in (result.stdout + result.stderr).lower()


def test_it_goes_on_after_each_problem(private_folder, monkeypatch):
    monkeypatch.setenv("KCPP_HOME", str(private_folder / "story.gguf"))
    (private_folder / "cut.gguf").write_bytes(b"GGUF")
    result = run_kcpp("--doctor", private_folder / "cut.gguf")
    problems = [line for line in result.stdout.splitlines() if line.startswith("Problem")]
    assert result.returncode == 1
    assert "The data folder cannot be written to." in problems[0]
    assert "cut.gguf" in problems[-1]
    assert result.stderr == f"kcpp: Found {len(problems)} problems.\n"
    assert "zebra" not in result.stdout.lower()


def test_an_error_that_would_quote_the_user_is_only_named(private_folder, capsys):
    assert main(["--doctor", str(private_folder / "story.gguf"), "--gendefaults", '{"zebra": 1}']) == 1
    report = capsys.readouterr().out
    assert findings(report)["Problem"].startswith("--gendefaults is refused.")
    assert "zebra" not in report.lower()
