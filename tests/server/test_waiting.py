"""Keep-alives, errors that come after them, and clients that leave. The server has one place, which a test takes."""

import contextlib
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import anthropic
import ollama
import openai
import pytest
import requests

from tests.support.clients import anthropic_client, ollama_client, openai_client
from tests.support.conversations import said
from tests.support.servers import Server, events_of, wait_until

KEEP_ALIVES = {
    "/api/extra/generate/stream": b": keep-alive",
    "/v1/completions": b": keep-alive",
    "/v1/chat/completions": b": keep-alive",
    "/v1/responses": b"event: response.in_progress",
    "/v1/messages": b"event: ping",
    "/api/generate": b'"response": "", "done": false',
    "/api/chat": b'"content": ""}, "done": false',
}
WHOLE_ROUTES = ["/api/v1/generate", *list(KEEP_ALIVES)[1:]]


@pytest.fixture(scope="module")
def server(scripted_file):
    with contextlib.closing(Server(scripted_file, "--parallelrequests", 1, "--heartbeat", 0.02)) as started:
        yield started


@contextlib.contextmanager
def occupied(server):
    with server.post("/api/extra/generate/stream", {"prompt": "Once", "max_length": 8000}, stream=True) as response:
        events = events_of(response)
        next(events)
        yield


def body_for(route, text, stream):
    key = "input" if route == "/v1/responses" else "messages" if "chat" in route or "messages" in route else "prompt"
    return {key: said(text) if key == "messages" else text, "stream": stream, "max_length": 8000}


def metric(server, name):
    return float(server.get("/metrics").text.partition(f"\n{name} ")[2].split()[0])


def cancelled(server):
    return metric(server, 'kcpp_replies_total{reason="cancelled"}')


def settle(server):
    """Requests end in their order here, so after this one none is left."""
    server.generate("[[]]")
    wait_until(lambda: metric(server, "kcpp_requests_under_way") == 0)


def read_until(response, mark, times):
    received, chunks = b"", response.iter_content(None)
    while received.count(mark) < times:
        received += next(chunks)
    return received, chunks


@pytest.mark.parametrize("route", WHOLE_ROUTES)
def test_a_whole_answer_comes_after_line_ends_and_is_still_json(server, route):
    with occupied(server):
        response = server.post(route, body_for(route, "[[Hello]]", False), stream=True)
        received, rest = read_until(response, b"\n", 3)
    assert '"Hello"' in json.dumps(json.loads(received + b"".join(rest)))


@pytest.mark.parametrize(
    ("route", "stream"), [*((route, True) for route in KEEP_ALIVES), *((route, False) for route in WHOLE_ROUTES)]
)
@pytest.mark.parametrize("is_queued", [True, False], ids=["queued", "running"])
def test_a_client_that_leaves_cancels_its_work(server, route, stream, is_queued):
    settle(server)
    before = cancelled(server)
    with occupied(server) if is_queued else contextlib.nullcontext():
        with server.post(route, body_for(route, "Babble", stream), stream=True) as response:
            read_until(response, KEEP_ALIVES[route] if stream and is_queued else b"\n", 3)
        wait_until(lambda: cancelled(server) == before + 1)


def after_a_wait(server, ask):
    settle(server)
    with ThreadPoolExecutor() as pool:
        with occupied(server):
            answer = pool.submit(ask)
            wait_until(lambda: metric(server, "kcpp_requests_under_way") == 2)
            # A request behind it has had three keep-alives, so it has had some too.
            with server.post("/api/v1/generate", {"prompt": "[[]]"}, stream=True) as later:
                read_until(later, b"\n", 3)
        return answer.result()


def test_the_official_clients_read_past_keep_alives(server):
    messages = said("[[Hello]]")
    with openai_client(server) as gpt, anthropic_client(server) as claude, ollama_client(server) as llama:

        def stream_response():
            with gpt.responses.stream(model="any", input=messages) as stream:
                return stream.get_final_response().output_text

        def stream_message():
            with claude.messages.stream(model="any", messages=messages, max_tokens=9) as stream:
                return stream.get_final_text()

        for ask in [
            stream_response,
            stream_message,
            lambda: "".join(part.message.content for part in llama.chat(model="any", messages=messages, stream=True)),
            lambda: gpt.chat.completions.create(model="any", messages=messages).choices[0].message.content,
        ]:
            assert after_a_wait(server, ask) == "Hello"


def test_the_official_clients_get_a_true_status_and_its_cause_after_a_wait(server):
    messages = said("[[!fail]]")
    with openai_client(server) as gpt, anthropic_client(server) as claude, ollama_client(server) as llama:
        for error, ask in [
            (openai.InternalServerError, lambda: gpt.chat.completions.create(model="any", messages=messages)),
            (
                anthropic.InternalServerError,
                lambda: claude.messages.create(model="any", messages=messages, max_tokens=9),
            ),
            (ollama.ResponseError, lambda: llama.generate(model="any", prompt="[[!fail]]")),
        ]:
            with pytest.raises(error, match="asked for a failure") as failure:
                after_a_wait(server, ask)
            assert failure.value.status_code == 500


@pytest.mark.parametrize(("proxy", "status"), [("", 102), ("X-Forwarded-For: 127.0.0.2\r\n", 200)])
def test_their_keep_alives_are_interim_responses_unless_a_proxy_is_between(server, proxy, status):
    url = urlsplit(server.url)
    head = "POST /v1/completions HTTP/1.1\r\nHost: localhost\r\nConnection: keep-alive\r\nContent-Length: 2\r\n"
    with occupied(server), socket.create_connection((url.hostname, url.port), 60) as client:
        client.sendall(f"{head}User-Agent: OpenAI/Python 2.0\r\n{proxy}\r\n{{}}".encode())
        with client.makefile("rb") as answer:
            assert int(answer.readline().split()[1]) == status


def test_no_other_client_takes_a_failure_after_keep_alives_for_a_reply(server):
    with pytest.raises(requests.exceptions.ChunkedEncodingError):
        after_a_wait(server, lambda: server.post("/v1/completions", {"prompt": "[[!fail]]"}))


def test_that_failures_cause_is_in_the_body(server):
    with occupied(server):
        response = server.post("/v1/completions", {"prompt": "[[!fail]]"}, stream=True)
        _, rest = read_until(response, b"\n", 1)
    assert "asked for a failure" in json.loads(next(chunk for chunk in rest if chunk.strip()))["error"]["message"]
