"""The model's process is killed, aborts or hangs."""

import fcntl
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from tests.support.app_client import Tab
from tests.support.conversations import said
from tests.support.scripted import scripted_model
from tests.support.servers import events_of, has_ended, wait_until
from tests.support.tiny_berts import bert_file

ENDLESS = {"prompt": "Once", "max_length": 8000}
STORY = "The ferry was late again, and nobody on the quay could say why. " * 8


def under_way(server):
    return float(server.get("/metrics").text.split("\nkcpp_requests_under_way ")[1].split()[0])


def crash(server):
    return server.post("/v1/completions", {"prompt": "[[!abort]]"})


@pytest.mark.parametrize(("mishap", "cause"), [("kill", "(killed"), ("suspend", "did not answer for 5 s")])
def test_a_running_reply_keeps_its_text_and_waiting_ones_go_on(start_scripted_server, mishap, cause):
    server = start_scripted_server("--parallelrequests", 1)
    running = events_of(server.post("/api/extra/generate/stream", ENDLESS, stream=True))
    text = next(running)["token"]
    with ThreadPoolExecutor(4) as threads:
        waiting = [threads.submit(server.generate, f"[[{word}]]", genkey=word) for word in ("one", "three")]
        aborted = threads.submit(server.generate, **ENDLESS, genkey="two")
        wait_until(lambda: under_way(server) == 4)
        getattr(server.worker(), mishap)()
        server.post("/api/extra/abort", {"genkey": "two"})
        counted = threads.submit(server.post, "/api/extra/tokencount", {"prompt": "abc"})
        *pieces, last = running
        assert [each.result()["text"] for each in waiting] == ["one", "three"]
        assert (aborted.result()["finish_reason"], aborted.result()["completion_tokens"] < 8000) == ("length", True)
        assert counted.result().json()["value"] == 4
    assert (last["finish_reason"], cause in last["error"]) == ("error", True)
    kept = server.post("/api/extra/generate/check").json()["results"][0]["text"]
    assert kept == text + "".join(each["token"] for each in pieces)


@pytest.mark.parametrize("route", ["/v1/chat/completions", "/v1/messages", "/v1/responses", "/api/chat"])
def test_a_reply_that_is_not_streamed_comes_with_its_error(start_scripted_server, route):
    server, script = start_scripted_server(), "The ferry was late. " * 100
    chat = said(f"[[{script}]]")
    body = {"input" if "responses" in route else "messages": chat, "max_tokens": 4000, "stream": False}
    with ThreadPoolExecutor(1) as threads:
        answer = threads.submit(server.post, route, body)
        wait_until(lambda: "ferry" in server.post("/api/extra/generate/check").text)
        server.worker().kill()
    assert (answer.result().status_code, "process ended (killed" in answer.result().text) == (500, True)
    assert script.startswith(partial := answer.result().json()["partial_text"])
    assert "ferry" in partial


def test_it_comes_back_unasked_and_with_its_disk_cache(start_scripted_server):
    server = start_scripted_server("--admin")
    server.generate(STORY, max_length=1)
    server.post("/api/admin/reload_config", {"filename": "initial_model", "wait": True})
    (killed := server.worker()).kill()
    wait_until(lambda: has_ended(killed) and server.output().count("Model  ") == 3)
    assert server.generate(STORY, max_length=1)["cache"]["exact_tokens"] == len(STORY)


def test_a_step_that_never_ends_is_a_hang_and_a_slow_one_is_not(start_scripted_server, tmp_path):
    server = start_scripted_server("--hangtimeout", 3, model=scripted_model(tmp_path, microseconds_per_token=15_000))
    assert server.generate("x" * 450 + "[[slow]]")["text"] == "slow"
    assert "no progress for 3 s, which --hangtimeout sets" in server.generate("[[!hang]]")["error"]
    assert server.generate("[[back]]")["text"] == "back"


def test_a_deadlock_on_the_cpu_is_found_long_before_that(start_scripted_server):
    server = start_scripted_server()
    assert "it had work, and did nothing for 5 s" in server.generate("[[!hang]]")["error"]
    assert server.generate("[[back]]")["text"] == "back"


def test_a_step_that_computes_for_long_is_no_deadlock(start_scripted_server):
    server = start_scripted_server("--hangtimeout", 7)
    assert "no progress for 7 s" in server.generate("[[!spin]]")["error"]


def test_a_hang_is_found_while_clients_keep_asking(start_scripted_server):
    server = start_scripted_server("--hangtimeout", 3)
    with ThreadPoolExecutor(1) as threads:
        hanging = threads.submit(server.generate, "[[!hang]]")
        wait_until(lambda: server.post("/api/extra/tokencount", {"prompt": "a"}).ok and hanging.done(), 30)
    assert "no progress" in hanging.result()["error"]


def test_a_request_that_a_frozen_worker_never_took_goes_on(start_scripted_server):
    server = start_scripted_server()
    server.worker().suspend()
    assert server.generate("[[served]]")["text"] == "served"


def crashed_and_never_done_loading(start_scripted_server, folder, *flags):
    server = start_scripted_server(*flags, model=(model := scripted_model(folder)))
    model.unlink()
    os.mkfifo(model)
    (worker := server.worker()).kill()
    return server, worker


def reason_of_failure(server):
    return wait_until(lambda: server.get("/health").json().get("reason"))


def test_a_load_that_hangs_is_ended(start_scripted_server, tmp_path):
    server, _ = crashed_and_never_done_loading(start_scripted_server, tmp_path, "--hangtimeout", 3)
    assert "no progress for 3 s" in reason_of_failure(server)


def test_crashes_while_loading_count_too(start_scripted_server, tmp_path):
    server, first = crashed_and_never_done_loading(start_scripted_server, tmp_path)
    seen = {first}
    with ThreadPoolExecutor(1) as threads:
        for load in range(4):
            asking = threads.submit(server.post, "/v1/completions", {"prompt": "a"}) if load else None
            (loading,) = wait_until(lambda: set(psutil.Process(server.process.pid).children()) - seen)
            seen.add(loading)
            loading.kill()
            assert not asking or asking.result().status_code == 503
            reason = reason_of_failure(server)
    assert "crashed 5 times in a row" in reason


def test_a_model_that_keeps_crashing_stays_unloaded_and_everyone_is_told(start_scripted_server):
    server = start_scripted_server("--admin", "--password", "key")
    server.headers = {"Authorization": "Bearer key"}
    for _ in range(4):
        assert crash(server).status_code == 500
    assert server.generate("[[a reply starts the count anew]]")["finish_reason"] == "stop"
    assert [crash(server).status_code for _ in range(7)] == [500] * 5 + [503] * 2

    reason = server.get("/health").json()["reason"]
    assert reason.startswith("The model crashed 5 times in a row")
    assert "(aborted" in reason
    assert reason in server.output()
    assert crash(server).json()["error"]["message"] == reason
    assert Tab(server).call("GET", "controls")["troubles"] == [reason]
    assert server.get("/health", headers={}).json() == {"status": "error", "model": "failed"}
    assert psutil.Process(server.process.pid).children() == []

    assert server.post("/api/admin/reload_config", {"filename": "initial_model", "wait": True}).ok
    assert (server.generate("[[back]]")["text"], server.get("/health").status_code) == ("back", 200)


def test_those_who_wait_are_told_if_it_cannot_come_back(start_scripted_server, scripted_file, tmp_path):
    (model := tmp_path / "gone.gguf").write_bytes(scripted_file.read_bytes())
    server = start_scripted_server("--parallelrequests", 1, model=model)
    running = events_of(server.post("/api/extra/generate/stream", ENDLESS, stream=True))
    next(running)
    waiting = events_of(server.post("/api/extra/generate/stream", {"prompt": "[[never]]"}, stream=True))
    model.unlink()
    server.worker().kill()
    assert "Cannot load" in list(waiting)[-1]["error"]
    assert "Cannot load" in server.get("/health").json()["reason"]
    model.write_bytes(scripted_file.read_bytes())
    assert server.generate("[[back]]")["text"] == "back"


def test_a_crash_does_not_hold_up_a_swap_that_waits_for_the_queue(start_scripted_server):
    server = start_scripted_server("--parallelrequests", 1, "--admin")
    running = events_of(server.post("/api/extra/generate/stream", ENDLESS, stream=True))
    next(running)
    waiting = events_of(server.post("/api/extra/generate/stream", {"prompt": "[[next]]"}, stream=True))
    server.post("/api/admin/reload_config", {"filename": "initial_model"})
    wait_until(lambda: "Swapping" in server.output())
    server.worker().kill()
    assert "".join(event["token"] for event in waiting) == "next"
    assert server.generate("[[after]]")["text"] == "after"
    assert len(psutil.Process(server.process.pid).children()) == 1


def test_a_frozen_embedder_costs_one_request(start_scripted_server, tmp_path):
    server = start_scripted_server("--embeddingsmodel", bert_file(tmp_path), model=None)
    server.worker().suspend()
    assert "did not answer" in server.post("/v1/embeddings", {"input": "a"}).json()["error"]["message"]
    assert server.post("/v1/embeddings", {"input": "a"}).ok


# Each Python process runs this first. As a pass would, it holds the turn on the cores.
HANGING_EMBEDDER = """
import fcntl, glob, tempfile, time
from kcpp.engine.native_embedder import NativeEmbedder

def embed(self, request, goes_on, real=NativeEmbedder.embed):
    if list(request.inputs) == ["hang"]:
        fcntl.flock(turn := open(*glob.glob(tempfile.gettempdir() + "/kcpp-turns-*/turn")), fcntl.LOCK_EX)
        time.sleep(600)
    return real(self, request, goes_on)

NativeEmbedder.embed = embed
"""


def test_an_embedder_that_hangs_in_its_turn_is_ended_and_the_model_goes_on(
    start_scripted_server, tmp_path, monkeypatch
):
    (tmp_path / "sitecustomize.py").write_text(HANGING_EMBEDDER)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    server = start_scripted_server("--embeddingsmodel", bert_file(tmp_path))
    with ThreadPoolExecutor(1) as threads:
        hanging = threads.submit(server.post, "/v1/embeddings", {"input": "hang"})
        while not hanging.done():
            assert server.generate("[[served]]")["text"] == "served"
    assert "did nothing for 5 s" in hanging.result().text
    assert server.post("/v1/embeddings", {"input": "a"}).ok


def test_an_embedder_that_waits_for_its_turn_does_not_hang(start_scripted_server, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    server = start_scripted_server("--embeddingsmodel", bert_file(tmp_path), "--hangtimeout", 2)
    with next(tmp_path.glob("kcpp-turns-*/turn")).open() as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        threading.Timer(6, fcntl.flock, (turn, fcntl.LOCK_UN)).start()
        assert server.post("/v1/embeddings", {"input": "a"}).ok


@pytest.mark.parametrize(
    ("line", "ending", "is_told"),
    [
        ("a client's secret", signal.SIGABRT, False),
        ("secret.cpp:12: as a client might write", signal.SIGKILL, False),
        ("ggml.c:12: GGML_ASSERT(secret) failed", signal.SIGABRT, True),
    ],
)
def test_of_the_log_only_the_place_of_an_abort_is_told_to_clients(start_scripted_server, line, ending, is_told):
    server = start_scripted_server()
    running = events_of(server.post("/api/extra/generate/stream", ENDLESS, stream=True))
    next(running)
    Path(f"/proc/{server.worker().pid}/fd/2").write_text(f"{line}\n")
    server.worker().send_signal(ending)
    assert ("secret" in list(running)[-1]["error"]) == is_told


@pytest.mark.parametrize("state", ["hangs", "is stopped"])
def test_not_even_a_broken_worker_outlives_its_server(start_scripted_server, state):
    server = start_scripted_server()
    worker = server.worker()
    with server.post("/api/extra/generate/stream", {"prompt": "[[!hang]]"}, stream=True):
        time.sleep(0.5)
        if state == "is stopped":
            worker.suspend()
        server.process.kill()
    assert wait_until(lambda: has_ended(worker), 30)


def test_the_worker_of_a_killed_server_still_writes_its_cache(start_scripted_server, tmp_path):
    server = start_scripted_server("--cachedir", tmp_path)
    server.generate(STORY, max_length=1)
    worker = server.worker()
    server.process.kill()
    wait_until(lambda: has_ended(worker))
    assert len(list(tmp_path.glob("*.kcppstate"))) == 1
