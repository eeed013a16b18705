"""The Messages API, through the official client."""

import json

import anthropic
import pytest
from anthropic.types import RawMessageStreamEvent
from pydantic import TypeAdapter

from kcpp.server.anthropic.request import MessageFields
from kcpp.server.bodies import chat_in, settings_in
from tests.support.clients import anthropic_client
from tests.support.conversations import WEATHER, calling, said
from tests.support.servers import events_of

TOOL = {"name": "get_weather", "description": "The weather in a city", "input_schema": WEATHER}
THINKING = {"type": "enabled", "budget_tokens": 1024}
either_way = pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])


@pytest.fixture
def client(instant_server):
    with anthropic_client(instant_server) as client:
        yield client


def ask(client, streamed=False, **fields):
    fields = {"model": "any", "max_tokens": 2000} | fields
    if not streamed:
        return client.messages.create(**fields)
    with client.messages.stream(**fields) as stream:
        return stream.get_final_message()


def prompt_tokens(message):
    return message.usage.input_tokens + message.usage.cache_read_input_tokens


def answered(message, text):
    calls = [block for block in message.content if block.type == "tool_use"]
    results = [{"type": "tool_result", "tool_use_id": call.id, "content": text} for call in calls]
    return [{"role": "assistant", "content": [block.to_dict() for block in message.content]}, *said(results)]


def translated(**given):
    return MessageFields.parse(given).chat_body(given)


@either_way
@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, ("one two", "end_turn", None)),
        ({"stop_sequences": ["six", " tw"]}, ("one", "stop_sequence", " tw")),
        ({"stop_sequences": ["one"]}, ("", "stop_sequence", "one")),
        ({"max_tokens": 2}, ("on", "max_tokens", None)),
        ({"messages": [*said("[[one two]]"), {"role": "assistant", "content": "one"}]}, (" two", "end_turn", None)),
    ],
)
def test_how_a_message_ends(client, streamed, fields, expected):
    message = ask(client, streamed, **{"messages": said("[[one two]]")} | fields)
    assert (message.content[0].text, message.stop_reason, message.stop_sequence) == expected


def test_a_reply_that_fills_the_context_says_so(client):
    fields = {"max_context_length": 100, "context_overflow": "error"}
    assert ask(client, messages=said("Babble"), extra_body=fields).stop_reason == "model_context_window_exceeded"


@either_way
def test_a_round_trip_with_thinking_and_parallel_calls(client, streamed):
    messages = said(f"[[<think>Two.</think>Looking.{calling('Paris', 'Köln')}]]")
    fields = {"tools": [TOOL], "thinking": THINKING, "system": [{"type": "text", "text": "Be brief."}]}
    first = ask(client, streamed, messages=messages, **fields)
    thinking, text, *calls = first.content
    assert (thinking.thinking, bool(thinking.signature), text.text) == ("Two.", True, "Looking.")
    assert ([call.input for call in calls], first.stop_reason) == ([{"city": "Paris"}, {"city": "Köln"}], "tool_use")

    messages += answered(first, [{"type": "text", "text": "[[Sunny]]"}])
    second = ask(client, streamed, messages=messages, **fields)
    assert (second.content[0].text, second.stop_reason, second.usage.output_tokens) == ("Sunny", "end_turn", 6)
    assert second.usage.cache_read_input_tokens >= prompt_tokens(first) - 1
    assert client.messages.count_tokens(model="any", messages=messages, **fields).input_tokens == prompt_tokens(second)


def test_every_event_fits_the_clients_types_and_the_first_has_the_prompts_size(instant_server):
    body = {"messages": said(f"[[<think>Hm.</think>Yes.{calling('Rome')}]]"), "tools": [TOOL], "thinking": THINKING}
    events = list(events_of(instant_server.post("/v1/messages?beta=true", body | {"stream": True})))
    for event in events:
        TypeAdapter(RawMessageStreamEvent).validate_python(event)
    frames = [(event["type"].rpartition("_")[2], event.get("index")) for event in events if "delta" not in event]
    assert frames == [("start", None), *((what, i) for i in range(3) for what in ("start", "stop")), ("stop", None)]
    assert events[0]["message"]["usage"] | {"output_tokens": 0} == events[-2]["usage"] | {"output_tokens": 0}


def test_a_history_keeps_all_of_its_text():
    call = {"type": "tool_use", "id": "t1", "name": "read", "input": {"path": "é"}}
    result = {"type": "tool_result", "tool_use_id": "t1", "content": "No such file", "is_error": True}
    note = {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": "A note"}}
    reply = [{"type": "thinking", "thinking": "Hm", "signature": "s"}, {"type": "redacted_thinking", "data": "?"}, call]
    messages = [*said([note, {"type": "text", "text": "Read"}]), {"role": "assistant", "content": reply}]
    body = translated(system="Be brief.", messages=[*messages, *said([result, {"type": "text", "text": "And?"}])])
    made = {"id": "t1", "type": "function", "function": {"name": "read", "arguments": '{"path": "é"}'}}
    assert chat_in(body).messages == [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "A note\nRead"},
        {"role": "assistant", "content": "", "reasoning_content": "Hm", "tool_calls": [made]},
        {"role": "tool", "content": "Error: No such file", "name": "read", "tool_call_id": "t1"},
        {"role": "user", "content": "And?"},
    ]


@pytest.mark.parametrize(
    ("thinking", "expected"),
    [
        (None, (False, -1)),
        (THINKING, (True, 1024)),
        ({"type": "adaptive"}, (True, -1)),
        ({"type": "disabled"}, (False, 0)),
    ],
)
def test_the_thinking_switch_and_budget(thinking, expected):
    body = translated(messages=said("Hi"), thinking=thinking)
    assert (chat_in(body).template_variables["enable_thinking"], settings_in(body).thinking_tokens) == expected


def test_claude_codes_changing_first_line_does_not_defeat_the_cache(client):
    def turn(mark):
        texts = [f"x-anthropic-billing-header: cc_version=2; cch={mark};", "You are an agent. " * 20]
        system = [{"type": "text", "text": text, "cache_control": {"type": "ephemeral"}} for text in texts]
        extra = {"context_management": {"edits": []}, "output_config": {"effort": "high"}}
        fields = {"metadata": {"user_id": "u"}, "max_tokens": 8000, "extra_body": extra}
        return client.beta.messages.create(model="any", system=system, messages=said("[[Hi]]"), **fields)

    turn("aaaaa")
    assert turn("bbbbb").usage.input_tokens == 1


@pytest.mark.parametrize(
    ("choice", "names"),
    [({"type": "none"}, []), ({"type": "tool", "name": "now", "disable_parallel_tool_use": True}, ["now"])],
)
def test_tool_choice(client, choice, names):
    tools = [TOOL, {"name": "now", "input_schema": {"type": "object", "properties": {}}}]
    message = ask(client, messages=said(f"[[{calling('Paris')}]]"), tools=tools, tool_choice=choice)
    assert [block.name for block in message.content if block.type == "tool_use"] == names


def test_a_call_that_is_cut_short_is_left_out(client):
    message = ask(client, messages=said(f"[[Now.{calling('x' * 99)}]]"), tools=[TOOL], max_tokens=90)
    assert ([block.type for block in message.content], message.stop_reason) == (["text"], "max_tokens")


def test_a_schema_for_the_answer(client):
    config = {"format": {"type": "json_schema", "schema": {"enum": [{"a": 1}]}}}
    assert json.loads(ask(client, messages=said("[[No]]"), output_config=config).content[0].text) == {"a": 1}


def test_models(client):
    assert [(model.id, model.type) for model in client.models.list()] == [("koboldcpp/scripted", "model")]


PICTURE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": ""}}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"messages": said([PICTURE])}, "messages.0.content: the file is neither an image"),
        (
            {"tools": [{"type": "web_search_20250305", "name": "web_search"}]},
            "tools.0.type: web_search_20250305 is not",
        ),
        ({"tool_choice": {"type": "any"}}, "tool_choice: asks for a call"),
        ({"extra_body": {"top_p": 2}}, "top_p: should be"),
        ({"extra_body": {"n": 2}}, "n: should be 1"),
    ],
)
def test_refusals_have_anthropics_shape(client, fields, cause):
    with pytest.raises(anthropic.BadRequestError) as refusal:
        ask(client, True, **{"messages": said("Hi")} | fields)
    assert (refusal.value.body["type"], refusal.value.body["error"]["type"]) == ("error", "invalid_request_error")
    assert cause in refusal.value.body["error"]["message"]


@either_way
def test_a_failure_reaches_the_client(client, streamed):
    with pytest.raises(anthropic.APIStatusError, match="asked for a failure") as failure:
        ask(client, streamed, messages=said("[[!fail]]"))
    assert (failure.value.body["error"]["type"], failure.value.status_code) == ("api_error", 200 if streamed else 500)


def test_a_real_model_calls_a_tool_and_goes_on(real_server):
    messages = said("What is the weather in Paris?")
    fields = {"tools": [TOOL], "max_tokens": 60, "extra_body": {"temperature": 0}}
    with anthropic_client(real_server) as client:
        choice = {"type": "any", "disable_parallel_tool_use": True}
        first = ask(client, True, messages=messages, tool_choice=choice, **fields)
        assert (first.stop_reason, first.content[-1].input.keys()) == ("tool_use", {"city"})
        second = ask(client, messages=messages + answered(first, "Sunny"), tool_choice={"type": "none"}, **fields)
        assert second.content[0].text
