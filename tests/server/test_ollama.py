"""Ollama's API, through the official client."""

import json

import ollama
import pytest

from kcpp.server.bodies import settings_in
from kcpp.server.ollama.request import OllamaChatFields
from tests.support.clients import ollama_client
from tests.support.conversations import WEATHER_TOOL, calling, said

either_way = pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])


@pytest.fixture
def client(instant_server):
    with ollama_client(instant_server) as client:
        yield client


def chat(client, streamed=False, **fields):
    """The last object, with the whole message in it."""
    if not streamed:
        return client.chat(model="any", **fields)
    parts = list(client.chat(model="any", stream=True, **fields))
    assert [part.done for part in parts] == [False] * (len(parts) - 1) + [True]
    parts[-1].message = ollama.Message(
        role="assistant",
        content="".join(part.message.content for part in parts),
        thinking="".join(part.message.thinking or "" for part in parts),
        tool_calls=[call for part in parts for call in part.message.tool_calls or []],
    )
    return parts[-1]


def test_the_model_is_listed_and_described(client, instant_server):
    (listed,), (running,) = client.list().models, client.ps().models
    assert (listed.model, running.model, running.context_length) == (*["koboldcpp/scripted:latest"] * 2, 4096)
    shown = client.show(listed.model)
    assert shown.modelinfo[shown.modelinfo["general.architecture"] + ".context_length"] == 4096
    assert (shown.capabilities, shown.details.family) == (["completion", "tools"], "scripted")
    assert instant_server.get("/api/version").json()["version"].count(".") == 2


def test_generate_is_truly_streamed_and_timed(scripted_server):
    with ollama_client(scripted_server) as client:
        *parts, last = client.generate(model="any", prompt=f"[[{'word ' * 40}]]", stream=True)
    assert len(parts) > 1
    assert "".join(part.response for part in parts) == "word " * 40
    assert (last.response, last.done_reason, last.eval_count) == ("", "stop", 201)
    assert last.total_duration > last.eval_duration >= 200 * 2_000_000


def test_a_context_goes_on_as_the_same_chat_would(client):
    first = client.generate(model="any", system="Be brief.", prompt="[[Grüße]]")
    second = client.generate(model="any", prompt="[[Again]]", context=first.context)
    messages = [
        {"role": "system", "content": "Be brief."},
        *said("[[Grüße]]"),
        {"role": "assistant", "content": "Grüße"},
    ]
    assert second.response == "Again"
    assert second.prompt_eval_count == chat(client, messages=messages + said("[[Again]]")).prompt_eval_count


@pytest.mark.parametrize(
    ("fields", "tokens"), [({"raw": True}, 7), ({"template": "{{ .Prompt }}"}, 7), ({"suffix": "ab"}, 7 + 2 + 3)]
)
def test_prompts_that_get_no_template(client, fields, tokens):
    response = client.generate(model="any", prompt="[[Hi]]", options={"num_predict": 1}, **fields)
    assert (response.prompt_eval_count, response.context) == (tokens, None)


def test_a_request_without_a_prompt_only_loads(client):
    assert (client.generate(model="any").done_reason, client.chat(model="any").done_reason) == ("load", "load")


@either_way
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"num_predict": 2}, ("on", "length")),
        ({"num_predict": -1, "stop": ["two"], "num_gpu": 99, "seed": None}, ("one ", "stop")),
    ],
)
def test_options(client, streamed, options, expected):
    response = chat(client, streamed, messages=said("[[one two]]"), options=options)
    assert (response.message.content, response.done_reason) == expected


def test_options_outrank_the_top_level_under_any_name():
    given = {"max_length": 5, "top_k": 3, "options": {"num_predict": 9, "repeat_penalty": 1.2, "num_ctx": 64}}
    settings = settings_in(OllamaChatFields.parse(given).settings_body(given))
    assert (settings.max_length, settings.top_k, settings.rep_pen, settings.max_context_length) == (9, 3, 1.2, 64)


@either_way
def test_a_round_trip_with_thinking_and_parallel_calls(client, streamed):
    messages = said(f"[[<think>Two.</think>Looking.{calling('Paris', 'Köln')}]]")
    first = chat(client, streamed, messages=messages, tools=[WEATHER_TOOL], think=True)
    assert (first.message.thinking, first.message.content, first.done_reason) == ("Two.", "Looking.", "stop")
    assert [call.function.arguments for call in first.message.tool_calls] == [{"city": "Paris"}, {"city": "Köln"}]
    results = [{"role": "tool", "tool_name": "get_weather", "content": text} for text in ("Rain", "[[Sunny]]")]
    second = chat(client, streamed, messages=[*messages, first.message, *results], tools=[WEATHER_TOOL])
    assert second.message.content == "Sunny"


def test_results_without_ids_are_paired_with_their_calls():
    calls = [{"function": {"name": name, "arguments": {}}} for name in ("a", "b", "a")]
    results = [{"role": "tool", "content": "ok", "tool_name": name} for name in ("b", "a", None)]
    given = {"messages": [{"role": "assistant", "thinking": "Hm", "tool_calls": calls}, *results]}
    reply, *answers = OllamaChatFields.parse(given).prompt_for(given).messages
    ids = [call["id"] for call in reply["tool_calls"]]
    assert (len(set(ids)), reply["reasoning_content"]) == (3, "Hm")
    assert [(each["tool_call_id"], each["name"]) for each in answers] == [(ids[1], "b"), (ids[0], "a"), (ids[2], "a")]


def test_formats_and_log_probabilities(client):
    assert json.loads(chat(client, messages=said("[[No]]"), format={"enum": [{"a": 1}]}).message.content) == {"a": 1}
    assert chat(client, messages=said("[[No]]"), format="json", options={"num_predict": 1}).message.content == "{"
    scores = chat(client, messages=said("[[Hi]]"), logprobs=True, top_logprobs=2).logprobs
    assert [(score.token, len(score.top_logprobs)) for score in scores] == [("H", 2), ("i", 2)]


@either_way
@pytest.mark.parametrize(
    ("fields", "status", "cause"),
    [
        ({"options": {"top_p": 2}}, 400, "options.top_p: should be"),
        ({"images": [b"picture"]}, 400, "images.0: the file is neither an image"),
        ({"template": "{{ .System }}"}, 400, "template: Go templates are not supported"),
        ({"context": [1, 2, 30000]}, 400, "context: is not one that kcpp gave out"),
        ({"prompt": "", "keep_alive": 0}, 501, "Unloading"),
    ],
)
def test_refusals_have_ollamas_shape(client, streamed, fields, status, cause):
    with pytest.raises(ollama.ResponseError) as refusal:
        list(client.generate(**{"model": "any", "prompt": "Hi", "stream": streamed} | fields))
    assert (refusal.value.status_code, refusal.value.error[: len(cause)]) == (status, cause)


@either_way
def test_a_failure_reaches_the_client(client, streamed):
    with pytest.raises(ollama.ResponseError, match="asked for a failure"):
        chat(client, streamed, messages=said("[[!fail]]"))


def test_a_real_model_answers_and_reads_a_tools_result(real_server):
    options = {"temperature": 0, "num_predict": 30}
    with ollama_client(real_server) as client:
        assert (
            "Paris"
            in chat(client, True, messages=said("What is the capital of France?"), options=options).message.content
        )
        assert client.show("any").details.parameter_size == "134.52M"
        # The client has no tool_choice, and so small a model calls nothing unasked.
        body = {
            "messages": said("What is the weather in Paris?"),
            "tools": [WEATHER_TOOL],
            "options": options | {"num_predict": 60},
        }
        forced = {"tool_choice": "required", "parallel_tool_calls": False, "stream": False}
        call = ollama.ChatResponse(**real_server.post("/api/chat", body | forced).json()).message
        assert call.tool_calls[0].function.arguments.keys() == {"city"}
        body["messages"] += [call, {"role": "tool", "tool_name": "get_weather", "content": "Sunny"}]
        reply = chat(client, True, **body).message
        assert reply.content or reply.tool_calls
