"""Through the official client."""

import json
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import openai
import pytest
from openai.lib.streaming.chat import ChatCompletionStreamState
from pydantic import BaseModel

from tests.support.clients import openai_client as client_of
from tests.support.conversations import WEATHER, WEATHER_TOOL, call_text, calling, said
from tests.support.servers import events_of


@pytest.fixture
def client(scripted_server):
    with client_of(scripted_server) as client:
        yield client


def chat(client, streamed, **fields):
    """The same completion either way, as the client's own accumulator rebuilds it."""
    if not streamed:
        return client.chat.completions.create(model="any", **fields)
    state = ChatCompletionStreamState()
    for chunk in client.chat.completions.create(
        model="any", stream=True, stream_options={"include_usage": True}, **fields
    ):
        state.handle_chunk(chunk)
    return state.current_completion_snapshot


either_way = pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])


def test_models(client):
    assert [(model.id, model.owned_by) for model in client.models.list()] == [("koboldcpp/scripted", "koboldcpp")]
    assert client.models.retrieve("koboldcpp/scripted").context_length > 0
    with pytest.raises(openai.NotFoundError, match="no model 'other'"):
        client.models.retrieve("other")


@pytest.mark.parametrize("prompt", ["[[Hello]]", ["[[Hello]]"], [256, *b"[[Hello]]"], [[256, *b"[[Hello]]"]]])
def test_a_completion_from_text_or_token_ids(client, prompt):
    completion = client.completions.create(model="any", prompt=prompt, max_tokens=-1)
    assert (completion.object, completion.model) == ("text_completion", "koboldcpp/scripted")
    assert (completion.choices[0].text, completion.choices[0].finish_reason) == ("Hello", "stop")
    usage = completion.usage
    assert (usage.prompt_tokens, usage.completion_tokens, usage.total_tokens) == (10, 6, 16)


def test_a_streamed_completion_ends_with_its_reason_then_usage_then_done(scripted_server):
    body = {"prompt": "[[one two]]", "stop": "two", "stream": True, "stream_options": {"include_usage": True}}
    *chunks, counts, done = events_of(scripted_server.post("/v1/completions", body))
    assert "".join(chunk["choices"][0]["text"] for chunk in chunks) == "one "
    assert [chunk["choices"][0]["finish_reason"] for chunk in chunks] == [None] * (len(chunks) - 1) + ["stop"]
    assert (counts["choices"], counts["usage"]["completion_tokens"], done) == ([], 7, "[DONE]")
    assert counts["timings"]["predicted_per_second"] > 0


def test_a_chat_and_its_next_turn_which_is_mostly_cached(client):
    messages = said([{"type": "text", "text": "A chat of its own."}, {"type": "text", "text": "[[Hello]]"}])
    first = client.chat.completions.create(model="any", messages=messages)
    assert (first.object, first.choices[0].message.content) == ("chat.completion", "Hello")
    second = client.chat.completions.create(
        model="any", messages=[*messages, first.choices[0].message, *said("[[Again]]")], max_completion_tokens=3
    )
    assert (second.choices[0].message.content, second.choices[0].finish_reason) == ("Aga", "length")
    assert second.usage.prompt_tokens_details.cached_tokens == first.usage.total_tokens - 1


def test_the_clients_own_accumulator_rebuilds_a_streamed_chat(client):
    with client.chat.completions.stream(model="any", messages=said(f"[[{'word ' * 30}]]")) as stream:
        choice = stream.get_final_completion().choices[0]
    assert (choice.message.role, choice.message.content, choice.finish_reason) == ("assistant", "word " * 30, "stop")


def test_a_final_assistant_message_is_continued(client):
    messages = [*said("[[Hello there]]"), {"role": "assistant", "content": "Hello"}]
    assert client.chat.completions.create(model="any", messages=messages).choices[0].message.content == " there"


def test_a_trimmed_prompt_is_reported(client):
    fields = {"max_context_length": 100, "cache_prompt": False}
    usage = client.completions.create(model="any", prompt="x" * 199, max_tokens=6, extra_body=fields).usage
    assert (usage.prompt_tokens, usage.trimmed_tokens) == (94, 106)


def test_several_prompts_each_get_their_replies_in_a_row(client):
    completion = client.completions.create(model="any", prompt=["[[one]]", [*b"[[three]]"]], n=2, echo=True)
    assert [(choice.index, choice.text) for choice in completion.choices] == list(
        enumerate(["[[one]]one"] * 2 + ["[[three]]three"] * 2)
    )
    assert (completion.usage.prompt_tokens, completion.usage.completion_tokens) == (8 + 9, 2 * 4 + 2 * 6)
    with pytest.raises(openai.BadRequestError, match="256 replies"):
        client.completions.create(model="any", prompt=["a"] * 5, n=64)


@either_way
def test_a_round_trip_with_thinking_and_parallel_calls(client, streamed):
    messages = said(f"[[<think>Two cities.</think>Looking.{calling('Paris', 'Köln')}]]")
    first = chat(client, streamed, messages=messages, tools=[WEATHER_TOOL])
    message = first.choices[0].message
    assert (message.reasoning_content, message.content) == ("Two cities.", "Looking.")
    assert first.choices[0].finish_reason == "tool_calls"
    assert [(call.function.name, json.loads(call.function.arguments)) for call in message.tool_calls] == [
        ("get_weather", {"city": "Paris"}),
        ("get_weather", {"city": "Köln"}),
    ]
    assert len({call.id for call in message.tool_calls}) == 2
    assert first.usage.completion_tokens_details.reasoning_tokens >= len("Two cities.")

    results = [{"role": "tool", "tool_call_id": call.id, "content": "[[Sunny]]"} for call in message.tool_calls]
    second = chat(client, streamed, messages=[*messages, message.to_dict(), *results], tools=[WEATHER_TOOL])
    assert (second.choices[0].message.content, second.choices[0].finish_reason) == ("Sunny", "stop")
    assert second.usage.prompt_tokens_details.cached_tokens >= first.usage.prompt_tokens - 1


def test_arguments_are_streamed_as_they_are_written(client):
    messages = said(f"[[{calling('Llanfair' * 20)}]]")
    chunks = client.chat.completions.create(model="any", messages=messages, tools=[WEATHER_TOOL], stream=True)
    first, *later = [call for chunk in chunks for call in chunk.choices[0].delta.tool_calls or []]
    assert (first.type, first.function.name) == ("function", "get_weather")
    assert later
    assert {(call.index, call.id, call.function.name) for call in later} == {(0, None, None)}


@either_way
def test_a_call_that_is_cut_short_is_not_reported_as_made(client, streamed):
    completion = chat(client, streamed, messages=said(f"[[{calling('x' * 99)}]]"), tools=[WEATHER_TOOL], max_tokens=90)
    assert completion.choices[0].finish_reason == "length"
    history = [*said("Hi"), completion.choices[0].message.to_dict(), *said("[[It goes on]]")]
    assert chat(client, streamed, messages=history, tools=[WEATHER_TOOL]).choices[0].message.content == "It goes on"


NOW = {"type": "function", "function": {"name": "now"}}


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ("none", None),
        (NOW, "now"),
        ({"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": [NOW]}}, "now"),
        ("required", "get_weather"),
    ],
)
def test_tool_choice(client, choice, expected):
    messages = said(f"[[{calling('Paris')}]]")
    fields = {"tools": [WEATHER_TOOL, NOW], "tool_choice": choice, "parallel_tool_calls": False, "max_tokens": 200}
    calls = chat(client, False, messages=messages, **fields).choices[0].message.tool_calls
    assert [call.function.name for call in calls] == ([expected] if expected else [])


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"tool_choice": "required"}, "tool_choice"),
        ({"tools": [WEATHER_TOOL], "tool_choice": NOW}, "tool_choice"),
        ({"tools": [WEATHER_TOOL], "tool_choice": "sometimes"}, "tool_choice"),
        ({"tools": [NOW, NOW]}, "tools"),
        ({"tools": [{"type": "custom", "custom": {"name": "patch"}}]}, "tools.0.type"),
        ({"modalities": ["text", "audio"]}, "modalities"),
    ],
)
def test_tools_that_cannot_be_used_are_refused(client, fields, param):
    with pytest.raises(openai.BadRequestError) as refusal:
        chat(client, False, messages=said("Hi"), **fields)
    assert refusal.value.param == param


def test_thinking_stays_in_the_text_on_request(client):
    fields = {"messages": said("[[<think>hm</think>Yes]]"), "extra_body": {"encapsulate_thinking": False}}
    assert chat(client, False, **fields).choices[0].message.content == "<think>hm</think>Yes"


def test_a_reply_with_tools_is_not_cut_at_the_default_length(instant_server):
    with client_of(instant_server) as client:
        messages = said(f"[[{'x' * 1100}]]")
        assert chat(client, False, messages=messages).choices[0].finish_reason == "length"
        assert chat(client, False, messages=messages, tools=[NOW]).choices[0].message.content == "x" * 1100


def test_a_real_model_makes_a_forced_call_and_a_typed_answer(real_server):
    class Capital(BaseModel):
        city: Literal["Paris", "Rome"]

    with client_of(real_server) as client:
        messages = said("What is the weather in Paris?")
        fields = {"tools": [WEATHER_TOOL], "temperature": 0, "max_tokens": 60}
        first = chat(client, True, messages=messages, tool_choice="required", parallel_tool_calls=False, **fields)
        (call,) = first.choices[0].message.tool_calls
        assert json.loads(call.function.arguments).keys() == WEATHER["properties"].keys()
        messages += [first.choices[0].message.to_dict(), {"role": "tool", "tool_call_id": call.id, "content": "Sunny"}]
        assert chat(client, True, messages=messages, tool_choice="none", **fields).choices[0].message.content
        question = said("What is the capital of Italy?")
        typed = client.chat.completions.parse(model="any", messages=question, response_format=Capital, temperature=0)
        assert typed.choices[0].message.parsed == Capital(city="Rome")


def test_errors_reach_the_client_with_their_cause(client):
    with pytest.raises(openai.BadRequestError) as refusal:
        client.chat.completions.create(model="any", messages=said("Hi"), top_p=2, stream=True)
    assert refusal.value.param == "top_p"
    with pytest.raises(openai.InternalServerError, match="asked for a failure"):
        client.chat.completions.create(model="any", messages=said("[[!fail]]"))
    with pytest.raises(openai.APIError, match="asked for a failure"):
        list(client.chat.completions.create(model="any", messages=said("[[!fail]]"), stream=True))


def test_many_more_clients_than_places_each_get_their_own_reply(client):
    def ask(number):
        chunks = client.completions.create(model="any", prompt=f"[[reply {number}]]", stream=True)
        return "".join(chunk.choices[0].text for chunk in chunks)

    with ThreadPoolExecutor(40) as pool:
        assert list(pool.map(ask, range(40))) == [f"reply {number}" for number in range(40)]


def test_eight_clients_stream_from_a_real_model_at_once(real_server):
    capitals = {
        "France": "Paris",
        "Japan": "Tokyo",
        "Italy": "Rome",
        "Germany": "Berlin",
        "Spain": "Madrid",
        "Egypt": "Cairo",
        "Russia": "Moscow",
        "Greece": "Athens",
    }

    def ask(country):
        question = said(f"What is the capital of {country}?")
        chunks = client.chat.completions.create(
            model="any", messages=question, temperature=0, max_tokens=12, stream=True
        )
        return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)

    with client_of(real_server) as client, ThreadPoolExecutor(8) as pool:
        for country, answer in zip(capitals, pool.map(ask, capitals), strict=True):
            assert [city for city in capitals.values() if city in answer] == [capitals[country]]


def test_a_tool_without_parameters_may_say_so_with_nulls(instant_server):
    tool = {"function": {"name": "now", "parameters": {"type": "object", "properties": None, "required": None}}}
    body = {"messages": said(f"[[{call_text('now', {})}]]"), "tools": [tool]}
    (call,) = instant_server.post("/v1/chat/completions", body).json()["choices"][0]["message"]["tool_calls"]
    assert call["function"] == {"name": "now", "arguments": "{}"}
