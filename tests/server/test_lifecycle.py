import os
import pty
import re
import signal
import socket
import subprocess
import termios

import psutil
import pytest
import requests

from kcpp.engine.values import MemoryKind
from tests.support.scripted import scripted_model
from tests.support.servers import KCPP, environment, events_of, has_ended, wait_until

ENDLESS = {"prompt": "Once", "max_length": 8000}


def test_the_console_has_a_few_lines_and_then_one_for_each_request(start_scripted_server):
    server = start_scripted_server("--contextsize", 512, "--poolsize", 1024, "--parallelrequests", 3)
    server.generate("[[secret words]]", sampler_seed=42)
    wait_until(lambda: "seed 42" in server.output())
    lines = server.output().splitlines()
    assert len(lines) < 9
    assert "512 tokens a conversation, 1,024 in all, 3 requests at once" in server.output()
    assert lines[-1].startswith("#1 prompt 17 tokens (0 reused)")
    assert "reply 13 tokens" in lines[-1]
    assert "secret" not in server.output()


def test_a_long_prompt_shows_progress(start_scripted_server):
    server = start_scripted_server()
    server.generate("x" * 1999, max_length=1)
    wait_until(lambda: "#1 reading: " in server.output(), 5)
    assert " of 2,000 tokens" in server.output()


def test_debugmode_shows_the_text_or_nothing(start_scripted_server):
    loud, quiet = start_scripted_server("--debugmode"), start_scripted_server("--debugmode", -1)
    for server in (loud, quiet):
        server.generate("[[words]]")
        server.stop()
    assert '#1 prompt: "[[words]]"' in loud.output()
    assert '#1 reply: "words"' in loud.output()
    assert "#1" not in quiet.output()


def test_gendefaults_yield_to_the_request_under_any_name(start_scripted_server):
    server = start_scripted_server("--gendefaults", '{"max_length": 2, "stop": ["d"]}')
    assert server.generate("[[abcdef]]")["text"] == "ab"
    assert server.generate("[[abcdef]]", max_tokens=9)["text"] == "abc"


@pytest.mark.parametrize("route", ["/api/v1/generate", "/api/extra/generate/stream"])
def test_a_closed_connection_cancels_its_request(start_scripted_server, route):
    server = start_scripted_server()
    try:
        requests.post(server.url + route, json=ENDLESS, stream=True, timeout=0.5).close()
    except requests.Timeout:
        assert route == "/api/v1/generate"
    wait_until(lambda: "cancelled" in server.output(), 10)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_stopping_ends_streams_in_good_form_and_leaves_no_worker(start_scripted_server, number):
    server = start_scripted_server()
    worker = server.worker()
    events = events_of(server.post("/api/extra/generate/stream", ENDLESS, stream=True))
    next(events)
    server.process.send_signal(number)
    assert list(events)[-1].items() >= {"token": "", "finish_reason": "length"}.items()
    assert server.process.wait(10) == 0
    assert server.output().endswith("Stopped.\n")
    assert has_ended(worker)


def test_a_killed_server_leaves_no_worker(start_scripted_server):
    server = start_scripted_server()
    worker = server.worker()
    events = events_of(server.post("/api/extra/generate/stream", ENDLESS, stream=True))
    next(events)
    server.process.kill()
    assert wait_until(lambda: has_ended(worker), 10)


def test_an_abort_in_the_worker_is_explained_and_costs_one_reply(start_scripted_server):
    server = start_scripted_server()
    response = server.post("/v1/completions", {"prompt": "[[!abort]]"})
    assert response.status_code == 500
    assert "the model's process ended (aborted" in response.json()["error"]["message"]
    assert server.generate("[[back]]")["text"] == "back"
    assert "Note     The model's process ended (aborted" in server.output()
    assert "kcpp_model_crashes_total 1.0" in server.get("/metrics").text


@pytest.mark.parametrize("kind", MemoryKind)
def test_requests_that_outgrow_the_pool_all_finish(start_scripted_server, tmp_path, kind):
    server = start_scripted_server("--contextsize", 256, model=scripted_model(tmp_path, kind, 100))
    scripts = [letter * 110 for letter in "abcdef"]
    streams = [server.post("/api/extra/generate/stream", {"prompt": f"[[{text}]]"}, stream=True) for text in scripts]
    assert ["".join(event["token"] for event in events_of(stream)) for stream in streams] == scripts


def test_the_port_opens_on_loopback_only_once_the_model_is_ready(scripted_file):
    with socket.create_server(("127.0.0.1", 0)) as finder:
        port = finder.getsockname()[1]
    command = [*KCPP, "--model", scripted_file, "--port", str(port)]
    with subprocess.Popen(command, env=environment(scripted=True), stdout=subprocess.DEVNULL) as process:
        try:
            program = psutil.Process(process.pid)
            (worker,) = wait_until(program.children)
            worker.suspend()
            with pytest.raises(ConnectionRefusedError):
                socket.create_connection(("127.0.0.1", port))
            worker.resume()
            listening = wait_until(lambda: [each for each in program.net_connections() if each.status == "LISTEN"])
            assert [tuple(each.laddr) for each in listening] == [("127.0.0.1", port)]
        finally:
            process.terminate()


@pytest.mark.parametrize("mishap", ["paused", "closed"])
def test_the_server_outlives_trouble_with_its_terminal(scripted_file, mishap):
    screen, terminal = pty.openpty()
    command = [*KCPP, "--model", scripted_file, "--port", "0"]
    with subprocess.Popen(command, env=environment(scripted=True) | {"TERM": "xterm"}, stdout=terminal) as process:
        try:
            shown = ""
            while not (url := re.search(r"Ready +(\S+) ", shown)):
                shown += os.read(screen, 1000).decode()
            termios.tcflow(terminal, termios.TCOOFF) if mishap == "paused" else os.close(screen)
            for letter in "ab":
                body = {"prompt": letter * 300 + "[[fine]]"}
                assert (
                    requests.post(f"{url[1]}/api/v1/generate", json=body, timeout=20).json()["results"][0]["text"]
                    == "fine"
                )
        finally:
            process.terminate()
        assert process.wait(20) == 0


def test_a_settled_server_never_wakes(real_server):
    real_server.generate("Hello", max_length=4)
    processes = [psutil.Process(real_server.process.pid), real_server.worker()]

    def cpu_seconds():
        return sum(sum(process.cpu_times()[:2]) for process in processes)

    def stays_still():
        before = cpu_seconds()
        with pytest.raises(subprocess.TimeoutExpired):
            real_server.process.wait(1.5)
        return cpu_seconds() == before

    assert wait_until(stays_still, 10)
