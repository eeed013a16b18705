"""Chat adapters, instruct placeholders and the flags for Jinja templates."""

import contextlib
import json

import pytest

from kcpp._errors import RequestError
from kcpp.server.instruct import InstructFlags
from kcpp.server.instruct._adapter import Tags
from kcpp.server.instruct._placeholders import replace_in_stops, replace_placeholders
from tests.support.scripted import BUILD
from tests.support.servers import Server, run_kcpp

TEMPLATES = BUILD / "llama.cpp/source/models/templates"
TAGS = {
    "system_start": "<s:",
    "system_end": ":s>",
    "user_start": " <u:",
    "user_end": ":u>",
    "assistant_start": "<a:",
    "assistant_end": ":a>",
    "assistant_gen": "<g:",
}
CHAT = [
    {"role": role, "content": text}
    for role, text in [("system", "S"), ("user", "U1"), ("assistant", "A"), ("user", "U2")]
]
PLACEHOLDERS = "{{[SYSTEM]}}S{{[INPUT]}}U1{{[OUTPUT]}}A{{[INPUT]}}U2{{[OUTPUT]}}"
FORMATTED = "<s:S:s> <u:U1:u><a:A:a> <u:U2:u><g:"


def rendered(server, messages=CHAT, **fields):
    response = server.post("/api/extra/tokencount", {"messages": messages, **fields})
    assert response.status_code == 200, response.text
    return response.json()["prompt"]


def chatted(server, text, **fields):
    body = {"messages": [{"role": "user", "content": text}], **fields}
    return server.post("/v1/chat/completions", body).json()["choices"][0]["message"]["content"]


def prompt_ids(server, prompt, **fields):
    """What the model was given: an echo scores every token of the prompt."""
    return server.generate(prompt, max_length=0, echo=True, logprobs=True, **fields)["logprobs"]["token_ids"]


@pytest.fixture(scope="module")
def adapted_server(scripted_file, tmp_path_factory):
    path = tmp_path_factory.mktemp("adapter") / "list.json"
    entries = [
        {"name": "Other", "search": ["no such text"], "adapter": {"user_start": "wrong"}},
        {"name": "Any", "search": [], "adapter": TAGS | {"max_length": 4, "temperature": 0}},
    ]
    path.write_text(json.dumps(entries), encoding="utf-8-sig")
    with contextlib.closing(Server(scripted_file, "--chatcompletionsadapter", path)) as server:
        yield server


@pytest.mark.parametrize(
    ("memory", "prompt", "expected"),
    [
        ("", PLACEHOLDERS, ("", FORMATTED)),
        ("{{[INPUT]}}M", "{{[OUTPUT]}}A{{[OUTPUT]}}B{{[INPUT]}}", (" <u:M", ":u><a:A:a><a:B:a> <u:")),
        ("", "cut off{{[OUTPUT]}}Well,", ("", "cut off:u><g:Well,")),
        ("", "{{[SYSTEM]}}S{{[SYSTEM_END]}}{{[INPUT]}}", ("", "<s:S:s> <u:")),
        ("", "{{[INPUT]}}U{{[INPUT]}}V{{[INPUT_END]}}{{[OUTPUT]}}", ("", " <u:U <u:V:u><g:")),
        ("", "{{[OTHER]}} {{char}}", ("", "{{[OTHER]}} {{char}}")),
    ],
)
def test_placeholders_become_tags(memory, prompt, expected):
    assert replace_placeholders(memory, prompt, Tags.parse(TAGS)) == expected


def test_a_stop_string_that_is_a_placeholder_becomes_its_bare_tag():
    stops = ["{{[INPUT]}}", "\n{{[OUTPUT]}}\n", "{{[OUTPUT_END]}}", "x{{[INPUT]}}"]
    assert replace_in_stops(stops, Tags()) == ["### Instruction:", "### Response:", "x{{[INPUT]}}"]


def test_the_adapter_of_the_flag_formats_chats_and_placeholders(adapted_server):
    assert rendered(adapted_server) == FORMATTED
    assert prompt_ids(adapted_server, PLACEHOLDERS) == prompt_ids(adapted_server, FORMATTED)
    kept = prompt_ids(adapted_server, "{{[INPUT]}}", replace_instruct_placeholders=False)
    assert bytes(kept[1:]) == b"{{[INPUT]}}"


def test_an_adapters_values_are_defaults(adapted_server):
    assert [len(chatted(adapted_server, "Once", **fields)) for fields in ({}, {"max_tokens": 6})] == [4, 6]
    # Its temperature counts for plain prompts too, but not its length.
    assert len({adapted_server.generate("Once", max_length=20)["text"] for _ in range(2)}) == 1
    assert adapted_server.generate("[[longer than four]]")["text"] == "longer than four"


def test_a_request_brings_its_own_adapter(adapted_server):
    odd = {"chat_start": '{% raw "\\\r\n', "user_start": "{{ u }}"}
    assert rendered(adapted_server, CHAT[1:2], adapter=odd) == '{% raw "\\\r\n{{ u }}U1\n### Response:\n'
    llama = "<|start_header_id|>user<|end_header_id|>\n\nU1<|eot_id|><|start_header_id|>assistant<|end_header_id|>\n\n"
    assert rendered(adapted_server, CHAT[1:2], adapter="llama-3.json") == llama
    assert rendered(adapted_server, CHAT[:3]) == "<s:S:s> <u:U1:u><g:A"


@pytest.mark.parametrize(("tags", "start"), [({}, " <u:"), ({"tools_start": "<t:", "tools_end": ":u>"}, "<t:")])
def test_tool_results_get_their_own_tags_or_else_the_users(scripted_server, tags, start):
    call = {"id": "call_1", "type": "function", "function": {"name": "wait", "arguments": "{}"}}
    messages = [CHAT[1], {"role": "assistant", "tool_calls": [call]}, {"role": "tool", "content": "done"}]
    prompt = rendered(scripted_server, messages, adapter=TAGS | tags)
    assert prompt.endswith(f":a>{start}<tool_response>\ndone\n</tool_response>:u><g:")


def test_a_chat_stops_at_the_adapters_next_turn(scripted_server):
    adapter = {"user_start": "\nUSER: ", "assistant_start": "<|im_start|>assistant\n"}
    assert chatted(scripted_server, "[[Yes.USER: Why?]]", adapter=adapter) == "Yes."
    assert chatted(scripted_server, "[[Yes.USER: Why?]]") == "Yes.USER: Why?"


@pytest.mark.parametrize(
    ("adapter", "field"),
    [("no-such-format", "adapter"), ({"user": "x"}, "adapter"), (5, "adapter"), ({"user_end": 1}, "adapter.user_end")],
)
def test_a_bad_adapter_is_refused(scripted_server, adapter, field):
    refused = scripted_server.post("/v1/chat/completions", {"messages": CHAT, "adapter": adapter})
    assert (refused.status_code, refused.json()["error"]["param"]) == (400, field)


def test_a_model_without_a_template_gets_alpacas_tags(scripted_server):
    alpaca = prompt_ids(scripted_server, "\n### Instruction:\nU\n### Response:\n")
    assert prompt_ids(scripted_server, "{{[INPUT]}}U{{[OUTPUT]}}") == alpaca


def test_placeholders_take_the_tags_of_the_models_template(real_server):
    chat = real_server.post("/api/extra/tokencount", {"messages": CHAT}).json()
    assert prompt_ids(real_server, PLACEHOLDERS) == chat["ids"]


@pytest.mark.parametrize(
    ("template", "has_system_role"),
    [
        ("Qwen-Qwen3-0.6B", True),
        ("meta-llama-Llama-3.1-8B-Instruct", True),
        ("microsoft-Phi-3.5-mini-instruct", True),
        ("openai-gpt-oss-120b", True),
        ("google-gemma-2-2b-it", False),
        ("mistralai-Mistral-Nemo-Instruct-2407", False),
    ],
)
def test_placeholders_agree_with_real_templates(start_scripted_server, template, has_system_role):
    server = start_scripted_server("--jinjatemplate", TEMPLATES / f"{template}.jinja", "--jinjathink", "false")
    messages, prompt = (CHAT, PLACEHOLDERS) if has_system_role else (CHAT[1:], PLACEHOLDERS[len("{{[SYSTEM]}}S") :])
    assert prompt_ids(server, prompt) == server.post("/api/extra/tokencount", {"messages": messages}).json()["ids"]


def test_a_template_file_gets_the_variables_of_flags_and_request(start_scripted_server, tmp_path):
    source = "{{ a }} {{ b }} {{ enable_thinking }}{% for m in messages %} {{ m.content }}{% endfor %}"
    (tmp_path / "own.jinja").write_text(source, encoding="utf-8-sig")
    variables = ("--jinja_kwargs", '{"a": "flag", "b": "flag"}', "--jinjathink", "false")
    server = start_scripted_server("--jinjatemplate", tmp_path / "own.jinja", *variables)
    assert rendered(server, CHAT[1:2], chat_template_kwargs={"b": "request"}) == "flag request False U1"
    assert server.get("/props").json()["chat_template"] == source


def test_a_request_can_run_no_template_of_its_own(scripted_server):
    tag = '\\" }}{{ 7 * 7 }}{% for %}'
    assert rendered(scripted_server, CHAT[1:2], adapter={"user_start": tag, "assistant_start": ""}) == f"{tag}U1"
    for field, value in {"chat_template": "{{ 7 * 7 }}", "adapter": {"user_start": "ab " * 10_000}}.items():
        response = scripted_server.post("/v1/chat/completions", {"messages": CHAT[1:2] * 100, field: value})
        assert (response.status_code, response.json()["error"]["param"]) == (400, field)


def test_a_template_that_does_not_parse_stops_the_start(scripted_file, tmp_path):
    (tmp_path / "broken.jinja").write_text("{{ messages }}{% for %}")
    result = run_kcpp("--model", scripted_file, "--port", 0, "--jinjatemplate", tmp_path / "broken.jinja")
    assert (result.returncode, "--jinjatemplate: does not parse" in result.stderr) == (2, True), result.stderr


def test_the_console_names_chatml_only_where_it_is_used(scripted_server, adapted_server):
    note = "Note     This model has no chat template"
    assert (note in scripted_server.output(), note in adapted_server.output()) == (True, False)


def test_jinja_wins_over_an_adapter_for_chats_without_tools(start_scripted_server):
    server = start_scripted_server("--chatcompletionsadapter", "Vicuna", "--jinja")
    tools = [{"type": "function", "function": {"name": "wait", "parameters": {"type": "object"}}}]
    assert rendered(server).endswith("<|im_start|>assistant\n")
    assert rendered(server, tools=tools).endswith("\nASSISTANT: ")


def test_a_config_may_embed_its_adapter():
    assert InstructFlags.parse({"chatcompletionsadapter": TAGS}).adapters[0].adapter.tags == Tags.parse(TAGS)


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        ({"chatcompletionsadapter": "ChatGPT"}, "is no file, and none of Alpaca, ChatML"),
        ({"chatcompletionsadapter": '{"prompt": "A story"}'}, "should be an adapter"),
        ({"chatcompletionsadapter": '[{"search": "x", "adapter": {}}]'}, "entry 1: search: should be a valid list"),
        ({"jinja_kwargs": "[]"}, "should be a JSON object"),
        ({"jinjatemplate": "missing.jinja"}, "missing.jinja: No such file"),
    ],
)
def test_bad_flags_name_their_fault(flags, problem):
    with pytest.raises(RequestError, match=problem) as caught:
        InstructFlags.parse(flags).check()
    assert caught.value.field in flags
