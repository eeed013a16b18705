import csv
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import gguf
import pytest

import kcpp
from tests.support.real_models import small_model
from tests.support.servers import KCPP, environment, run_kcpp, wait_until

ROOT = Path(__file__).resolve().parents[2]


def complaint(result, status):
    assert (result.returncode, result.stdout) == (status, "")
    (line,) = result.stderr.splitlines()
    assert line.startswith("kcpp: ")
    return line


@pytest.mark.parametrize("command", [[sys.executable, ROOT / "koboldcpp.py"], [Path(sys.executable).with_name("kcpp")]])
def test_both_entry_points_print_the_version(command, tmp_path):
    assert subprocess.check_output([*command, "--version"], cwd=tmp_path, text=True) == f"{kcpp.__version__}\n"


def test_help_is_grouped():
    lines = run_kcpp("--help").stdout.splitlines()
    assert lines[lines.index("server:") + 1].strip().startswith("--host ADDRESS")
    assert {"model:", "hardware:", "generation:", "output:"} < set(lines)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--port", "99999"], "--port: should be less than or equal to 65535"),
        (["-c", "many"], "--contextsize: should be a valid integer"),
        (["-c", "5"], "--contextsize: must be from 16"),
        (["-c", "4096", "--poolsize", "512"], "--poolsize: a pool of 512 tokens cannot hold one context of 4096"),
        (["--contextsise", "512"], "Did you mean --contextsize?"),
        (["--gendefaults", "{top_k: 1}"], "--gendefaults: the value is not valid JSON"),
        (["--gendefaults", '{"top_p": 2}'], "--gendefaults: top_p: should be less"),
        (["--gendefaults", '{"temprature": 1}'], "--gendefaults: temprature: is no generation setting"),
        (["--gendefaults", '{"grammar": "root ::= ("}'], "--gendefaults: grammar: "),
        (["--banlist", "no-such-list.txt"], "--banlist: no-such-list.txt: No such file"),
        (["--threads"], "expected one argument"),
    ],
)
def test_bad_flags(scripted_file, flags, words):
    assert words in complaint(run_kcpp("--model", scripted_file, "--port", 0, *flags), 2)


def test_no_model_or_a_missing_one(tmp_path):
    assert "--model hf:" in complaint(run_kcpp(), 2)
    assert "gone.gguf" in complaint(run_kcpp("--model", tmp_path / "gone.gguf", "--port", 0), 2)


def test_a_cut_model(tmp_path):
    (tmp_path / "cut.gguf").write_bytes(small_model().read_bytes()[:5_000_000])
    line = complaint(run_kcpp("--model", tmp_path / "cut.gguf", "--port", 0, scripted=False), 3)
    assert "cut.gguf" in line
    assert "incomplete" in line


def test_a_model_of_an_unknown_architecture(scripted_file):
    line = complaint(run_kcpp("--model", scripted_file, "--port", 0, scripted=False), 3)
    assert "unknown model architecture: 'scripted'" in line


def test_a_model_that_aborts_llama_cpp(tmp_path):
    path = tmp_path / "bad.gguf"
    path.write_bytes(small_model().read_bytes())
    field = gguf.GGUFReader(path, "r+").fields["llama.block_count"]
    field.parts[field.data[0]][0] = 100_000
    assert "GGML_ASSERT" in complaint(run_kcpp("--model", path, "--port", 0, scripted=False), 3)


def test_a_port_in_use(scripted_file):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is in use" in complaint(run_kcpp("--model", scripted_file, "--port", port), 1)


def test_prompt_prints_the_continuation_alone(scripted_file):
    assert run_kcpp("-m", scripted_file, "--prompt", "[[Grüße]]").stdout == "Grüße\n"
    assert len(run_kcpp("-m", scripted_file, "--prompt", "Once").stdout) == 101
    assert len(run_kcpp("-m", scripted_file, "-p", "Once", "--gendefaults", '{"max_tokens": 7}').stdout) == 8
    assert run_kcpp("-m", scripted_file, "--prompt", "[[!fail]]").returncode == 1


def test_prompt_on_a_real_model():
    flags = ["-c", 256, "--gpulayers", 5, "--gendefaults", '{"temperature": 0, "max_length": 4}']
    result = run_kcpp("-m", small_model(), "-p", "The capital of France is", *flags, scripted=False)
    assert "Paris" in result.stdout
    assert "llama_" not in result.stderr
    assert "on the GPU" in result.stderr or "--gpulayers has no effect" in result.stderr


def test_cli_keeps_the_system_message_and_the_history(scripted_file):
    result = run_kcpp("-m", scripted_file, "--cli", "-p", "[[aye]]", input="Hi\n[[nay]]\n\nAgain\n/quit\n[[late]]\n")
    assert result.returncode == 0
    assert result.stdout.replace(">", "").split()[-3:] == ["aye", "nay", "nay"]


def test_in_cli_ctrl_c_stops_the_reply_and_the_chat_goes_on(scripted_file):
    command = [*KCPP, "-m", scripted_file, "--cli"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=environment(scripted=True), bufsize=0, **pipes) as process:
        process.stdin.write(b"Babble\n")
        printed = b""
        while len(printed.partition(b"> ")[2]) < 5:
            printed += process.stdout.read(100)
        process.send_signal(signal.SIGINT)
        while printed.count(b"> ") < 2:
            printed += process.stdout.read(100)
        rest, _ = process.communicate(b"[[still here]]\n", timeout=30)
    assert len(printed) < 1000
    assert (rest.splitlines()[0], process.returncode) == (b"still here", 0)


def test_benchmark_prints_speeds_and_adds_rows(scripted_file, tmp_path):
    for _ in range(2):
        result = run_kcpp("-m", scripted_file, "-c", 400, "--benchmark", tmp_path / "speeds.csv")
    assert [line.split()[:2] for line in result.stdout.splitlines()] == [["Reading", "300"], ["Writing", "100"]]
    rows = list(csv.DictReader((tmp_path / "speeds.csv").read_text().splitlines()))
    assert [(row["model"], row["read_tokens"]) for row in rows] == [("scripted", "300")] * 2


def test_launch_opens_the_address_in_the_users_browser(start_scripted_server, tmp_path, monkeypatch):
    browser = tmp_path / "browser"
    browser.write_text(f'#!/bin/sh\necho "$1" > {tmp_path}/part && mv {tmp_path}/part {tmp_path}/opened\n')
    browser.chmod(0o755)
    monkeypatch.setenv("BROWSER", os.fspath(browser))
    server = start_scripted_server("--launch")
    wait_until((tmp_path / "opened").exists)
    assert (tmp_path / "opened").read_text().strip() == server.url


def test_conflicting_flags(scripted_file):
    assert "cannot be combined" in complaint(run_kcpp(scripted_file, "--benchmark", "--cli"), 1)


def test_quiet_keeps_the_text_off_the_console_and_genlimit_sets_the_length(scripted_file):
    result = run_kcpp(scripted_file, "-p", "private", "--genlimit", 120, "--debugmode", "--quiet")
    assert (len(result.stdout), "reply 120 tokens" in result.stderr, "private" in result.stderr) == (121, True, False)
