"""What each dialect says when a chat outgrows the context."""

import json
import re

import anthropic
import ollama
import openai
import pytest

from tests.support.clients import anthropic_client, ollama_client, openai_client
from tests.support.conversations import WEATHER, WEATHER_FUNCTION, WEATHER_TOOL, said
from tests.support.servers import events_of

LONG = [*[*said("x" * 500), {"role": "assistant", "content": "y" * 500}] * 5, *said("[[Yes]]")]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("route", ["/v1/chat/completions", "/v1/responses", "/v1/messages", "/api/chat"])
def test_a_trimmed_chat_says_how_much_it_lost(instant_server, route, stream):
    text = instant_server.post(route, {"messages": LONG, "input": LONG, "stream": stream}).text
    (trimmed,) = map(json.loads, re.findall(r'"trimmed": (\{.*?\})', text))
    assert trimmed["messages"] in (4, 6, 8)
    assert 500 < trimmed["tokens"] / trimmed["messages"] < 520


def test_openais_error_has_its_code_and_both_sizes(instant_server):
    with openai_client(instant_server) as client, pytest.raises(openai.BadRequestError) as refusal:
        client.chat.completions.create(model="any", messages=LONG, tools=[WEATHER_TOOL], stream=True)
    assert refusal.value.code == "context_length_exceeded"
    sizes = re.search(r"maximum context length is (\d+) tokens\. However, your prompt has (\d+)", refusal.value.message)
    assert 3000 < int(sizes[1]) <= 4096 < 5000 < int(sizes[2])


def test_a_responses_stream_fails_as_codex_expects(instant_server):
    body = {"input": LONG, "tools": [{"type": "function", **WEATHER_FUNCTION}]}
    *_, last = events_of(instant_server.post("/v1/responses", body | {"stream": True}))
    assert (last["type"], last["response"]["error"]["code"]) == ("response.failed", "context_length_exceeded")
    with openai_client(instant_server) as client:
        with pytest.raises(openai.APIError, match="maximum context length"):
            list(client.responses.create(model="any", stream=True, **body))
        with pytest.raises(openai.BadRequestError, match="maximum context length"):
            client.responses.create(model="any", input=LONG, truncation="disabled")
        assert client.responses.create(model="any", truncation="auto", **body).output_text == "Yes"


def test_anthropics_error_has_the_words_that_claude_code_parses(instant_server):
    fields = {"model": "any", "messages": LONG, "tools": [{"name": "get_weather", "input_schema": WEATHER}]}
    with anthropic_client(instant_server) as client:
        size = client.messages.count_tokens(**fields).input_tokens
        with pytest.raises(anthropic.BadRequestError, match=rf"prompt is too long: {size} tokens > \d{{4}} maximum"):
            client.messages.create(max_tokens=32000, stream=True, **fields)


def test_ollamas_error(instant_server):
    words = r"prompt too long; exceeded max context length by \d{4} tokens"
    with ollama_client(instant_server) as client, pytest.raises(ollama.ResponseError, match=words):
        client.chat(model="any", messages=LONG, tools=[WEATHER_TOOL])
    assert instant_server.post("/api/chat", {"messages": LONG, "truncate": False}).status_code == 400


def test_the_flag_sets_the_default_and_a_request_overrides_it(start_scripted_server):
    server = start_scripted_server("--contextoverflow", "error", "--contextsize", 256)
    refusal = server.post("/api/v1/generate", {"prompt": "x" * 300})
    assert (refusal.status_code, refusal.json()["error"]["code"]) == (400, "context_length_exceeded")
    assert server.generate("x" * 300 + "[[]]", context_overflow="trim")["trimmed"]["tokens"] > 0
