"""The Responses API, through the official client."""

import json

import openai
import pytest
from openai.types.responses import ResponseStreamEvent
from pydantic import BaseModel, TypeAdapter

from kcpp.server.openai.response_request import ResponseRequest
from kcpp.server.openai.response_store import ResponseStore
from tests.support.clients import openai_client
from tests.support.conversations import WEATHER_FUNCTION, call_text, calling, said
from tests.support.servers import events_of

TOOL = {"type": "function", **WEATHER_FUNCTION}
either_way = pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])


@pytest.fixture
def client(instant_server):
    with openai_client(instant_server) as client:
        yield client


def respond(client, streamed=False, **fields):
    if not streamed:
        return client.responses.create(model="any", **fields)
    with client.responses.stream(model="any", **fields) as stream:
        return stream.get_final_response()


def results_for(response, text):
    calls = [item for item in response.output if item.type == "function_call"]
    return [{"type": "function_call_output", "call_id": call.call_id, "output": text} for call in calls]


@either_way
def test_a_plain_response(client, streamed):
    response = respond(client, streamed, input="[[Hello]]", instructions="Be brief.", metadata={"a": "b"}, top_p=0.5)
    assert (response.status, response.output_text, response.usage.output_tokens) == ("completed", "Hello", 6)
    assert (response.instructions, response.metadata, response.top_p) == ("Be brief.", {"a": "b"}, 0.5)
    counted = client.responses.input_tokens.count(input="[[Hello]]", instructions="Be brief.")
    assert counted.input_tokens == response.usage.input_tokens


@either_way
@pytest.mark.parametrize("history", ["replayed", "previous response", "references"])
def test_a_round_trip_with_thinking_and_parallel_calls(client, streamed, history):
    question = said(f"[[<think>Two.</think>Looking.{calling('Paris', 'Köln')}]]")
    first = respond(client, streamed, input=question, tools=[TOOL])
    thinking, message, *calls = first.output
    assert (thinking.content[0].text, message.content[0].text) == ("Two.", "Looking.")
    assert [json.loads(call.arguments) for call in calls] == [{"city": "Paris"}, {"city": "Köln"}]

    results = results_for(first, "[[Sunny]]")
    replayed = [*question, *(item.to_dict() for item in first.output), *results]
    fields = {
        "replayed": {"input": replayed},
        "previous response": {"input": results, "previous_response_id": first.id},
        "references": {"input": [*question, *({"id": item.id} for item in first.output), *results]},
    }[history]
    second = respond(client, streamed, tools=[TOOL], **fields)
    assert second.output_text == "Sunny"
    assert second.usage.input_tokens == client.responses.input_tokens.count(input=replayed, tools=[TOOL]).input_tokens
    assert second.usage.input_tokens > first.usage.input_tokens + len(calling("Paris", "Köln"))


@pytest.mark.parametrize("reasoning", [{}, {"summary": "auto"}])
def test_every_event_fits_the_clients_types_and_the_deltas_add_up(instant_server, reasoning):
    body = {"input": f"[[<think>Hm.</think>Yes.{calling('Rome')}]]", "tools": [TOOL | {"strict": False}]}
    events = list(events_of(instant_server.post("/v1/responses", body | {"stream": True, "reasoning": reasoning})))
    for event in events:
        TypeAdapter(ResponseStreamEvent).validate_python(event)
    assert [event["sequence_number"] for event in events] == list(range(len(events)))
    assert (events[0]["type"], events[-1]["type"]) == ("response.created", "response.completed")
    deltas = {}
    for event in events:
        if "delta" in event:
            deltas[event["type"]] = deltas.get(event["type"], "") + event["delta"]
    assert json.loads(deltas.pop("response.function_call_arguments.delta")) == {"city": "Rome"}
    thinking = "response.reasoning_summary_text.delta" if reasoning else "response.reasoning_text.delta"
    assert deltas == {thinking: "Hm.", "response.output_text.delta": "Yes."}
    done = [event["item"] for event in events if event["type"] == "response.output_item.done"]
    assert done == events[-1]["response"]["output"]


@either_way
def test_the_kinds_of_tool_that_codex_offers(client, streamed):
    patch = {"type": "custom", "name": "apply_patch", "format": {"type": "grammar", "definition": "start: PATCH"}}
    tools = [patch, {"type": "namespace", "name": "maps", "description": "", "tools": [TOOL]}, {"type": "web_search"}]
    script = call_text("apply_patch", {"input": '+ "a"\n'}) + "\n" + call_text("maps__get_weather", {"city": "Rome"})
    fields = {"tools": tools, "store": False, "include": ["reasoning.encrypted_content"], "prompt_cache_key": "k"}
    first = respond(client, streamed, input=f"[[{script}]]", **fields)
    edit, lookup = first.output
    assert (edit.type, edit.name, edit.input) == ("custom_tool_call", "apply_patch", '+ "a"\n')
    assert (lookup.type, lookup.namespace, lookup.name) == ("function_call", "maps", "get_weather")
    assert [tool.type for tool in first.tools] == ["custom", "namespace"]

    done = {"type": "custom_tool_call_output", "call_id": edit.call_id, "output": "Done"}
    items = [*said("Edit"), edit.to_dict(), lookup.to_dict(), done, *results_for(first, "[[Good]]")]
    assert respond(client, streamed, input=items, **fields).output_text == "Good"
    _, reply, *results = ResponseRequest({"input": items}, ResponseStore()).chat.messages
    assert (
        "\n".join(call_text(c["function"]["name"], json.loads(c["function"]["arguments"])) for c in reply["tool_calls"])
        == script
    )
    assert [result["name"] for result in results] == ["apply_patch", "maps__get_weather"]


def test_a_reply_that_is_cut_short_is_incomplete(client):
    *_, last = client.responses.create(model="any", input="[[Hello]]", max_output_tokens=2, stream=True)
    assert (last.type, last.response.incomplete_details.reason) == ("response.incomplete", "max_output_tokens")
    assert (last.response.output_text, last.response.output[0].status) == ("He", "incomplete")
    assert respond(client, input=f"[[{'x' * 1100}]]").status == "completed"


def test_only_an_assistant_message_written_as_a_string_is_continued(client):
    def after(content):
        return respond(client, input=[*said("[[Hello]]"), {"role": "assistant", "content": content}]).output_text

    assert (after("He"), after([{"type": "output_text", "text": "He"}])) == ("llo", "Hello")


def test_a_typed_answer_and_log_probabilities(client):
    class Answer(BaseModel):
        yes: bool

    assert client.responses.parse(model="any", input="[[Hm]]", text_format=Answer).output_parsed.yes in (True, False)
    response = respond(client, input="[[Hi]]", include=["message.output_text.logprobs"], top_logprobs=2)
    scores = response.output[0].content[0].logprobs
    assert [(score.token, len(score.top_logprobs)) for score in scores] == [("H", 2), ("i", 2)]


def test_a_response_is_kept_unless_the_client_declines_or_deletes_it(client):
    kept, declined = respond(client, input="[[Kept]]"), respond(client, input="[[No]]", store=False)
    assert client.responses.retrieve(kept.id) == kept
    client.responses.delete(kept.id)
    for response in (kept, declined):
        with pytest.raises(openai.NotFoundError):
            client.responses.retrieve(response.id)
        with pytest.raises(openai.BadRequestError, match="send the whole conversation"):
            respond(client, input="Hi", previous_response_id=response.id)


def test_the_store_drops_what_was_unused_for_longest():
    store = ResponseStore(most_bytes=2500)
    ids = {name: f"msg_{name * 24}0" for name in "abc"}
    for name in "abc":
        store.keep({"id": name, "output": [{"id": ids[name], "text": "x" * 1000}]}, [])
        store.find("a")
    assert [name for name in "abc" if store.find(name)] == ["a", "c"]
    assert store.find_items(set(ids.values())).keys() == {ids["a"], ids["c"]}


@pytest.mark.parametrize(
    ("fields", "param", "cause"),
    [
        ({"input": []}, "input", "message"),
        ({"input": said([{"type": "input_image", "image_url": "data:,"}])}, "input.0.message.content", "a data: URL"),
        ({"input": [{"type": "computer_call"}]}, "input.0", "computer_call"),
        ({"input": [{"type": "item_reference", "id": "gone"}]}, "input", "not found"),
        ({"tools": [{"type": "web_search"}], "tool_choice": {"type": "web_search"}}, "tool_choice", "not supported"),
        ({"background": True}, "background", "not supported"),
        ({"text": {"format": {"type": "xml"}}}, "text.format", "json_schema"),
    ],
)
def test_refusals_name_their_cause(client, fields, param, cause):
    with pytest.raises(openai.BadRequestError, match=cause) as refusal:
        respond(client, True, **{"input": "Hi"} | fields)
    assert refusal.value.param == param


def test_a_failure_reaches_the_client(client):
    with pytest.raises(openai.InternalServerError, match="asked for a failure"):
        respond(client, input="[[!fail]]")
    with pytest.raises(openai.APIError, match="asked for a failure"):
        respond(client, True, input="[[!fail]]")


def test_a_real_model_calls_a_tool_and_goes_on(real_server):
    fields = {"tools": [TOOL], "temperature": 0, "max_output_tokens": 60, "parallel_tool_calls": False}
    with openai_client(real_server) as client:
        choice = {"type": "function", "name": "get_weather"}
        first = respond(client, True, input="What is the weather in Paris?", tool_choice=choice, **fields)
        assert json.loads(first.output[-1].arguments).keys() == {"city"}
        results = results_for(first, "Sunny")
        assert respond(client, input=results, previous_response_id=first.id, tool_choice="none", **fields).output_text


def test_a_reference_finds_only_what_the_server_has_named(client):
    first = respond(client, False, input=[{"id": "msg_1", "role": "user", "content": "Private. [[Yes.]]"}])
    assert respond(client, False, input=[{"id": first.output[0].id}, *said("[[More.]]")]).output_text == "More."
    with pytest.raises(openai.BadRequestError, match="not found"):
        respond(client, False, input=[{"id": "msg_1"}])
