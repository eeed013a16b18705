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


SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=2)
)
NAMES = [name for field in GenerationSettings.model_fields for name in GenerationSettings.spellings(field)]


@settings(derandomize=True, database=None, deadline=None, max_examples=600, suppress_health_check=list(HealthCheck))
@given(
    route=st.sampled_from(ROUTES),
    fields=st.dictionaries(
        st.sampled_from([*NAMES, *GOOD, "stream", "stream_options", "response_format"]), VALUES, max_size=2
    ),
)
def test_no_value_of_any_field_is_the_servers_fault(scripted_server, route, fields):
    assert scripted_server.post(route, GOOD | fields | {"max_length": 1}).status_code in (200, 400)
