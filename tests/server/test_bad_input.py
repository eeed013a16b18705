import pytest
import requests
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kcpp.engine.generation_settings import GenerationSettings
from kcpp.server.unsupported import OFF_VALUES

ROUTES = ["/api/v1/generate", "/api/extra/generate/stream", "/v1/completions", "/v1/chat/completions"]
GOOD = {"prompt": "[[ok]]", "messages": [{"role": "user", "content": "[[ok]]"}]}


def refusal(response, status=400):
    assert response.status_code == status, response.text
    body = response.json()
    assert body["detail"] == {"msg": body["error"]["message"], "type": "bad_input"}
    return body["error"]


@pytest.mark.parametrize("route", [*ROUTES, "/api/extra/tokencount", "/api/extra/abort"])
@pytest.mark.parametrize(
    ("data", "cause"),
    [(b'{"prompt": ', "not valid JSON"), (b"\xff{}", "not valid JSON"), (b"[1]", "object"), (b"[" * 99999, "nested")],
    ids=["cut", "bytes", "array", "deep"],
)
def test_a_body_that_is_no_json_object(scripted_server, route, data, cause):
    assert cause in refusal(scripted_server.post(route, data=data))["message"]


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("temperature", "hot"),
        ("temperature", True),
        ("temperature", -1),
        ("temperature", "nan"),
        ("top_p", 1.5),
        ("top_k", 2**31),
        ("repetition_penalty", 0),
        ("max_tokens", "many"),
        ("max_length", [1]),
        ("max_context_length", 3),
        ("seed", 2**64),
        ("stop", 7),
        ("memory", {}),
        ("genkey", 5),
    ],
)
def test_a_bad_value_is_named_as_it_was_spelled(scripted_server, route, field, value):
    error = refusal(scripted_server.post(route, GOOD | {field: value}))
    assert error["param"] == field
    assert error["message"].startswith(f"{field}: ")


@pytest.mark.parametrize("prompt", [5, {"text": "hi"}, [1, "a"], [True], [264], [-1], [2**70], ["one", 2]])
def test_a_bad_prompt(scripted_server, prompt):
    assert refusal(scripted_server.post("/v1/completions", {"prompt": prompt}))["param"] == "prompt"


@pytest.mark.parametrize(
    ("messages", "field"),
    [
        (None, "messages"),
        ([], "messages"),
        ("hello", "messages"),
        ([5], "messages.0"),
        ([{"role": "user", "name": 5}], "messages.0.name"),
        ([{"content": "hi"}], "messages.0.role"),
        ([*GOOD["messages"], {"role": "user", "content": 5}], "messages.1.content"),
        ([{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]}], "messages.0.content"),
        ([{"role": "assistant", "tool_calls": [{"type": "nonsense"}]}], "messages.0.tool_calls.0.type"),
    ],
)
def test_bad_messages(scripted_server, messages, field):
    assert refusal(scripted_server.post("/v1/chat/completions", {"messages": messages}))["param"] == field


@pytest.mark.parametrize("field", OFF_VALUES)
def test_a_field_that_cannot_be_honoured_says_so_unless_it_is_off(scripted_server, field):
    error = refusal(scripted_server.post("/v1/completions", GOOD | {field: [5, 6]}))
    assert (error["param"], "not supported" in error["message"]) == (field, True)
    for off in OFF_VALUES[field]:
        assert scripted_server.generate("[[]]", **{field: off})["finish_reason"] == "stop"


def test_deep_nesting_inside_a_field_is_refused(scripted_server):
    for depth in (200, 400, 600, 900):
        deep = '{"a":' * depth + "1" + "}" * depth
        chat = f'{{"max_tokens": 1, "messages": [{{"role": "user", "content": "Hi", "more": {deep}}}]}}'
        assert scripted_server.post("/v1/chat/completions", data=chat).status_code in (200, 400)
        schema = '{"items":' * depth + "{}" + "}" * depth
        assert "nested" in refusal(scripted_server.post(ROUTES[0], data=f'{{"json_schema": {schema}}}'))["message"]


def test_wrong_routes_methods_and_sizes_get_json_too(scripted_server):
    assert "/v1/nothing" in refusal(scripted_server.get("/v1/nothing"), 404)["message"]
    assert "POST" in refusal(scripted_server.get("/v1/completions"), 405)["message"]
    refusal(scripted_server.get("/assets/..%2Findex.html"), 404)
    refusal(requests.post(scripted_server.url + ROUTES[0], data=b" " * (33 << 20), timeout=60), 413)


def test_each_dialect_hears_of_a_missing_key_in_its_own_shape(start_scripted_server):
    server = start_scripted_server("--password", "secret")
    answers = [server.post(route, GOOD) for route in ("/v1/responses", "/v1/v1/messages/", "/api/chat")]
    assert {(answer.status_code, answer.headers["WWW-Authenticate"]) for answer in answers} == {(401, "Bearer")}
    gpt, claude, llama = (answer.json() for answer in answers)
    assert (gpt["error"]["code"], gpt["detail"]["type"]) == ("invalid_api_key", "unauthorized")
    assert claude == {"type": "error", "error": {"type": "authentication_error", "message": gpt["error"]["message"]}}
    assert llama == {"error": gpt["error"]["message"]}


SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=2)
)
NAMES = [name for field in GenerationSettings.model_fields for name in GenerationSettings.spellings(field)]


CALL = {"id": "c", "type": "function", "function": {"name": "f", "arguments": "{}"}}
FUNCTION = {"name": "f", "description": "d", "parameters": {"type": "object", "properties": {"a": {"type": "string"}}}}
AGENT_REQUESTS = {
    "/v1/chat/completions": {
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": "Hi"}]},
            {"role": "assistant", "reasoning": "Hm", "tool_calls": [CALL]},
            {"role": "tool", "tool_call_id": "c", "content": "ok"},
        ],
        "tools": [{"type": "function", "function": FUNCTION}],
        "tool_choice": {"allowed_tools": {"mode": "auto", "tools": [{"function": {"name": "f"}}]}},
        "reasoning": {"effort": "low"},
        "chat_template_kwargs": {"a": 1},
    },
    "/v1/responses": {
        "input": [
            {"role": "user", "content": [{"type": "input_text", "text": "Hi"}]},
            {"type": "reasoning", "id": "r", "summary": [{"type": "summary_text", "text": "Hm"}]},
            {"type": "function_call", "call_id": "c", "name": "f", "namespace": "n", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "c", "output": "ok"},
        ],
        "tools": [
            {"type": "namespace", "name": "n", "tools": [FUNCTION]},
            {"type": "custom", "name": "p", "format": {}},
        ],
        "tool_choice": {"type": "allowed_tools", "mode": "auto", "tools": [{"name": "f", "namespace": "n"}]},
        "text": {"format": {"type": "text"}},
    },
    "/v1/messages": {
        "system": [{"type": "text", "text": "Be brief."}],
        "messages": [
            {"role": "user", "content": "Hi"},
            {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "f", "input": {}}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": ["ok"]}]},
        ],
        "tools": [{"name": "f", "input_schema": FUNCTION["parameters"]}],
        "tool_choice": {"type": "tool", "name": "f"},
        "thinking": {"type": "enabled", "budget_tokens": 9},
    },
    "/api/chat": {
        "messages": [
            {"role": "user", "content": "Hi"},
            {"role": "assistant", "thinking": "Hm", "tool_calls": [CALL]},
            {"role": "tool", "tool_name": "f", "content": "ok"},
        ],
        "tools": [{"type": "function", "function": FUNCTION}],
        "options": {"stop": ["a"], "seed": 1},
        "think": True,
    },
    "/api/generate": {
        "prompt": "Hi",
        "system": "Hm",
        "context": [*b'[["user","a"]]'],
        "format": "json",
        "template": "",
    },
}


def with_each_place_replaced(value, wrong):
    yield wrong
    places = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for place, inner in places:
        for changed in with_each_place_replaced(inner, wrong):
            yield (
                value | {place: changed} if isinstance(value, dict) else [*value[:place], changed, *value[place + 1 :]]
            )


@pytest.mark.parametrize("route", AGENT_REQUESTS)
def test_no_wrong_value_deep_in_an_agents_request_is_the_servers_fault(instant_server, route):
    def send(body):
        return instant_server.post(route, body | {"max_length": 1, "stream": False})

    assert send(AGENT_REQUESTS[route]).status_code == 200
    for wrong in (None, 7, "\ud800", [[]], {"type": []}):
        _, *bodies = with_each_place_replaced(AGENT_REQUESTS[route], wrong)
        for body in bodies:
            assert send(body).status_code in (200, 400), body


@settings(derandomize=True, database=None, deadline=None, max_examples=600, suppress_health_check=list(HealthCheck))
@given(
    route=st.sampled_from(ROUTES),
    fields=st.dictionaries(
        st.sampled_from([*NAMES, *GOOD, "stream", "stream_options", "response_format"]), VALUES, max_size=2
    ),
)
def test_no_value_of_any_field_is_the_servers_fault(scripted_server, route, fields):
    assert scripted_server.post(route, GOOD | fields | {"max_length": 1}).status_code in (200, 400)
