"""Polling, log-probabilities and abort reach the caller's own job, and no other."""

import contextlib
import http.client
import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from kcpp.engine.values import Text
from kcpp.server.jobs import Jobs
from tests.support.servers import events_of, wait_until

CHECK = "/api/extra/generate/check"
LOGPROBS = "/api/extra/last_logprobs"
ABORT = "/api/extra/abort"


def polled(server, **body):
    return server.post(CHECK, body).json()["results"][0]["text"]


def post_from(address, server, path, body):
    """All of 127.0.0.0/8 is loopback, so one computer can be several callers."""
    url = urlsplit(server.url)
    with contextlib.closing(http.client.HTTPConnection(url.hostname, url.port, 60, (address, 0))) as connection:
        connection.request("POST", path, json.dumps(body))
        return json.load(connection.getresponse())


@pytest.mark.parametrize("key", [{"genkey": "KCPP0001"}, {}])
def test_polling_follows_a_reply_that_is_not_streamed(scripted_server, key):
    scripted_server.generate("[[]]", **key)
    with ThreadPoolExecutor() as pool:
        pending = pool.submit(scripted_server.generate, "Once", max_length=8000, **key)
        early = wait_until(lambda: polled(scripted_server, **key))
        wait_until(lambda: len(polled(scripted_server, **key)) > len(early))
        assert scripted_server.get("/api/extra/perf").json()["idle"] == 0
        assert scripted_server.post(ABORT, key).json() == {"success": "true", "done": "true"}
    assert pending.result()["text"].startswith(early)
    assert polled(scripted_server, **key) == pending.result()["text"]


def test_each_caller_reads_only_its_own(scripted_server):
    scripted_server.generate("[[plain]]")
    scripted_server.generate("[[keyed]]", genkey="KCPP0002")
    post_from("127.0.0.2", scripted_server, "/api/v1/generate", {"prompt": "[[other]]", "logprobs": True})
    assert scripted_server.post("/api/v1/generate", {"prompt": "refused", "top_p": 9}).status_code == 400

    assert [polled(scripted_server, genkey=key) for key in ("", "KCPP0002", "KCPP9999")] == ["plain", "keyed", ""]
    assert scripted_server.get(CHECK).json() == {"results": [{"text": "plain"}]}
    assert scripted_server.get(CHECK + "?genkey=KCPP0002").json() == {"results": [{"text": "keyed"}]}
    assert scripted_server.get(LOGPROBS).json() == {"logprobs": None}
    assert post_from("127.0.0.2", scripted_server, CHECK, {}) == {"results": [{"text": "other"}]}
    assert post_from("127.0.0.3", scripted_server, CHECK, {}) == {"results": [{"text": ""}]}


def test_behind_a_proxy_only_a_key_reaches_a_job(scripted_server):
    through_a_proxy = {"headers": {"X-Real-IP": "192.0.2.1"}}
    scripted_server.generate("[[another's]]")
    scripted_server.generate("[[mine]]", genkey="KCPP0004")
    assert scripted_server.get(CHECK, **through_a_proxy).json() == {"results": [{"text": ""}]}
    assert scripted_server.get(CHECK + "?genkey=KCPP0004", **through_a_proxy).json() == {"results": [{"text": "mine"}]}


def test_a_guessed_key_reaches_nothing_from_another_address(scripted_server):
    key = {"genkey": "KCPP0003"}
    scripted_server.generate("[[first]]", logprobs=True, **key)
    assert post_from("127.0.0.2", scripted_server, CHECK, key)["results"] == [{"text": ""}]
    assert post_from("127.0.0.2", scripted_server, LOGPROBS, key) == {"logprobs": None}
    post_from("127.0.0.2", scripted_server, "/api/v1/generate", {"prompt": "[[second]]"} | key)
    assert polled(scripted_server, **key) == "first"


@pytest.mark.parametrize("key", [{"genkey": "KCPP0005"}, {}])
def test_another_address_cannot_abort_a_job(scripted_server, key):
    body = {"prompt": "Once", "max_length": 8000} | key
    events = events_of(scripted_server.post("/api/extra/generate/stream", body, stream=True))
    next(events)
    assert post_from("127.0.0.2", scripted_server, ABORT, key)["success"] == "false"
    assert scripted_server.post(ABORT, key).json()["success"] == "true"
    assert list(events)[-1]["finish_reason"] == "length"


def test_a_late_abort_leaves_an_older_job_running(scripted_server):
    body = {"prompt": "Once", "max_length": 8000}
    with scripted_server.post("/api/extra/generate/stream", body, stream=True) as older:
        events = events_of(older)
        next(events)
        scripted_server.generate("[[done]]")
        assert scripted_server.post(ABORT).json()["success"] == "false"
        assert next(events)["finish_reason"] is None
    # A reply that its client left is the last one too.
    wait_until(lambda: scripted_server.get("/api/extra/perf").json()["stop_reason"] == 0)


def test_last_logprobs_are_those_of_the_reply(scripted_server):
    result = scripted_server.generate("[[abc]]", logprobs=True, genkey="KCPP0004")
    kept = scripted_server.post(LOGPROBS, {"genkey": "KCPP0004"}).json()["logprobs"]
    assert kept == result["logprobs"]
    assert (kept["tokens"][:3], len(kept["content"][0]["top_logprobs"])) == (["a", "b", "c"], 10)
    assert scripted_server.post(ABORT, {"genkey": "KCPP0004"}).json() == {"success": "true", "done": "true"}


def test_a_waiting_job_is_aborted_without_touching_the_running_one(start_scripted_server):
    server = start_scripted_server("--parallelrequests", 1)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(server.generate, "Once", max_length=8000, genkey="running")
        wait_until(lambda: polled(server, genkey="running"))
        waiting = pool.submit(server.generate, "Twice", genkey="waiting")
        wait_until(lambda: server.get("/api/extra/perf").json()["queue"] == 1)
        server.post(ABORT, {"genkey": "waiting"})
        assert waiting.result(30)["text"] == ""
        assert not running.done()
        server.post(ABORT, {"genkey": "running"})


@pytest.mark.parametrize(("count", "size"), [(300, 1), (4, 16 << 20)])
def test_old_jobs_are_forgotten(count, size):
    jobs = Jobs()
    for number in range(count):
        with jobs.track(f"key {number}", "here") as job:
            job.note(0, Text("x" * size))
    assert jobs.latest("key 0", "here") is None
    assert jobs.latest(f"key {count - 1}", "here") is job
