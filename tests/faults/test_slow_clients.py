"""A client that stops reading or sending slows nobody else, and what it holds is given up after --reqtimeout."""

import contextlib
import http.client
import json
import socket
import time
from urllib.parse import urlsplit

import psutil
import pytest

from kcpp.server.stories._hub import Hub
from tests.support.scripted import scripted_model
from tests.support.servers import wait_until

SCORED = {"prompt": "Once", "max_tokens": 1500, "logprobs": 100}


@contextlib.contextmanager
def never_reading(server, path, body):
    data, address = json.dumps(body).encode(), urlsplit(server.url)
    with socket.socket() as client:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        client.connect((address.hostname, address.port))
        client.sendall(
            f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(data)}\r\n\r\n".encode() + data
        )
        yield client.getsockname()


@pytest.mark.parametrize("stream", [True, False])
def test_others_are_served_and_it_is_cut_off(start_scripted_server, tmp_path, stream):
    model = scripted_model(tmp_path, microseconds_per_token=0)
    server = start_scripted_server("--parallelrequests", 1, "--reqtimeout", 10, "--admin", model=model)
    process = psutil.Process(server.process.pid)

    def is_connected(address):
        return any(each.raddr == address and each.status == "ESTABLISHED" for each in process.net_connections())

    with never_reading(server, "/v1/completions", SCORED | {"stream": stream}) as address:
        wait_until(lambda: "reached its length" in server.output())
        assert server.generate("[[served]]")["text"] == "served"
        assert is_connected(address)
        assert server.post("/api/admin/reload_config", {"filename": "initial_model", "wait": True}).ok
        wait_until(lambda: not is_connected(address))
    assert "\nkcpp_requests_under_way 0.0" in server.get("/metrics").text


def uploading(server, path, length):
    connection = http.client.HTTPConnection(urlsplit(server.url).netloc, timeout=60)
    connection.putrequest("POST", path)
    connection.putheader("Content-Length", length)
    connection.endheaders()
    return contextlib.closing(connection)


def test_an_upload_may_be_slow_but_not_silent(start_scripted_server):
    server = start_scripted_server("--reqtimeout", 3)
    body = json.dumps({"prompt": "[[served]]"}).encode()
    with (
        uploading(server, "/api/v1/generate", len(body)) as slow,
        uploading(server, "/api/v1/generate", len(body)) as stalled_prompt,
        uploading(server, "/app/import?name=story.txt", len(body)) as stalled_import,
    ):
        stalled_prompt.send(body[:5])
        for byte in body:
            slow.send(bytes([byte]))
            time.sleep(0.25)
        assert json.load(slow.getresponse())["results"][0]["text"] == "served"
        for stalled in (stalled_prompt, stalled_import):
            response = stalled.getresponse()
            assert response.status == 408
            assert json.load(response)["error"]["message"] == "No more of the request came for 3 s (--reqtimeout)"
    assert "Traceback" not in server.output()


def test_a_tab_that_stops_reading_is_dropped_with_its_events():
    with (hub := Hub()).listening("story") as listener:
        for _ in range(10_000):
            hub.tell({"type": "text"}, "story")
        assert (listener.is_closed, listener.has_news) == (True, False)
