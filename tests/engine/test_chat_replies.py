"""Calls and thinking, in the syntax of real templates and in the plain one, on the scripted model."""

import json
from random import Random

import pytest

from kcpp._errors import RequestError
from kcpp.engine.values import Chat, FinishReason
from tests.support.chats import answer, message, saying, template, tool

TOOLS = [tool("get"), tool("get_weather", city="string", days="integer")]
ARGUMENTS = {"city": "São Paulo", "days": 3}
CALL = ("get_weather", ARGUMENTS)
JSON = json.dumps(ARGUMENTS, ensure_ascii=False)
TAGGED = f'<tool_call>\n{{"name": "get_weather", "arguments": {JSON}}}\n</tool_call>'
XML = (
    "<tool_call>\n<function=get_weather>\n<parameter=city>\nSão Paulo\n</parameter>\n"
    "<parameter=days>\n3\n</parameter>\n</function>\n</tool_call>"
)
HARMONY_THOUGHT = "<|channel|>analysis<|message|>Hmm.<|end|><|start|>assistant"
HARMONY_ANSWER = "<|channel|>final<|message|>"
QWEN3, QWEN35, HARMONY = "Qwen-Qwen3-0.6B", "Qwen3.5-4B", "openai-gpt-oss-120b"
LLAMA = "meta-llama-Llama-3.1-8B-Instruct"

# Each template's thinking, if it has any, and its call.
SYNTAXES = {
    "": ("", TAGGED),
    QWEN3: ("<think>\nHmm.\n</think>\n\n", TAGGED),
    QWEN35: ("Hmm.\n</think>\n\n", XML),
    LLAMA: ("", f'{{"name": "get_weather", "parameters": {JSON}}}'),
    HARMONY: (HARMONY_THOUGHT, f" to=functions.get_weather<|channel|>commentary json<|message|>{JSON}"),
    "Mistral-Small-3.2-24B-Instruct-2506": ("", f"[TOOL_CALLS]get_weather[CALL_ID]abcdefghi[ARGS]{JSON}"),
    "GLM-4.7-Flash": (
        "Hmm.</think>",
        "<tool_call>get_weather<arg_key>city</arg_key><arg_value>São Paulo</arg_value>"
        "<arg_key>days</arg_key><arg_value>3</arg_value></tool_call>",
    ),
    "google-gemma-4-31B-it": (
        "<|channel>thought\nHmm.<channel|>",
        '<|tool_call>call:get_weather{city:<|"|>São Paulo<|"|>,days:3}<tool_call|>',
    ),
}


def said(model, script, name="", *, settings=None, stream=True, **fields):
    chat = saying(script, template_source=template(name) if name else "", **fields)
    return answer(model, chat, stream, **settings or {})


@pytest.mark.parametrize("tool_choice", ["auto", "required"])
@pytest.mark.parametrize("name", SYNTAXES)
def test_thinking_and_a_call_come_apart(scripted, name, tool_choice):
    thought, call = SYNTAXES[name]
    reply = said(scripted, thought + call, name, tools=TOOLS, tool_choice=tool_choice)
    assert (reply.reasoning.strip(), reply.text, reply.calls) == ("Hmm." if thought else "", "", [CALL])
    assert reply.end.reason == FinishReason.END_TOKEN
    assert (reply.end.usage.reasoning_tokens > 0) == bool(thought)


@pytest.mark.parametrize("name", SYNTAXES)
def test_a_begun_call_can_only_name_a_tool_and_give_its_arguments(scripted, name):
    thought, call = SYNTAXES[name]
    tools = [tool("lamp", on="boolean")]
    reply = said(scripted, thought + call, name, tools=tools, parallel_tool_calls=False)
    assert [(name, list(arguments)) for name, arguments in reply.calls] == [("lamp", ["on"])]


@pytest.mark.parametrize("name", [name for name in SYNTAXES if name != HARMONY])  # it has room for endless babble
def test_a_model_that_would_rather_answer_makes_the_required_call(scripted, name):
    closing = SYNTAXES[name][0] if name in (QWEN35, "GLM-4.7-Flash") else ""
    tools = [*TOOLS, tool("lamp", on="boolean")]
    reply = said(scripted, f"{closing}No.", name, tools=tools, required_tool="lamp", settings={"reasoning_budget": 20})
    assert (reply.text.strip(), [name for name, _ in reply.calls]) == ("", ["lamp"])


@pytest.mark.parametrize("name", ["", QWEN3])
def test_text_comes_before_parallel_calls(scripted, name):
    script = f'Let me see.\n{TAGGED}\n<tool_call>\n{{"name": "get", "arguments": {{}}}}\n</tool_call>'
    reply = said(scripted, script, name, tools=TOOLS)
    assert (reply.text.strip(), reply.calls) == ("Let me see.", [CALL, ("get", {})])
    assert len({delta.id for delta in reply.deltas if delta.id}) == 2
    assert said(scripted, script, name, tools=TOOLS, stream=False).calls == reply.calls
    assert said(scripted, script, name, tools=TOOLS, parallel_tool_calls=False).calls == [CALL]


@pytest.mark.parametrize("name", ["", QWEN3])
def test_no_call_is_read_where_none_is_allowed(scripted, name):
    reply = said(scripted, TAGGED, name, tools=TOOLS, tool_choice="none")
    assert (reply.text, reply.calls) == (TAGGED, [])


def test_markup_may_be_a_control_token(scripted):
    source = template(QWEN3).replace("<tool_call>", "<|tool|>")
    reply = answer(scripted, saying(TAGGED.replace("<tool_call>", "<|tool|>"), tools=TOOLS, template_source=source))
    assert (reply.text, reply.calls) == ("", [CALL])


@pytest.mark.parametrize("name", ["", QWEN3])
def test_a_call_that_is_only_thought_about_starts_no_grammar(scripted, name):
    reply = said(scripted, "<think>\nA <tool_call> or not?</think>No.", name, tools=TOOLS)
    assert (reply.reasoning, reply.text, reply.calls) == ("A <tool_call> or not?", "No.", [])


@pytest.mark.parametrize(
    ("name", "text"),
    [(LLAMA, 'Write {"a": 1} or {} there.'), (LLAMA, "Open with {"), ("", "<thi"), ("", "  a <tool_c"), ("", "a\n")],
)
def test_text_that_only_resembles_markup_is_not_lost(scripted, name, text):
    assert said(scripted, text, name, tools=TOOLS).text == text
    assert said(scripted, text, name, tools=TOOLS, stream=False).text == text


@pytest.mark.parametrize("tool_choice", ["auto", "required"])
@pytest.mark.parametrize("end", ["<tool_call>", '{"name": "get_w', '"arguments":'])
def test_a_call_that_is_cut_short_does_not_become_text(scripted, tool_choice, end):
    length = TAGGED.index(end) + len(end)
    reply = said(scripted, TAGGED, tools=TOOLS, tool_choice=tool_choice, settings={"max_length": length})
    assert (reply.text, reply.end.reason) == ("", FinishReason.LENGTH)


@pytest.mark.parametrize("name", ["", QWEN3, QWEN35])
def test_thinking_that_was_cut_short_is_continued(scripted, name):
    messages = [message("user", "[[>Well then.</think>Yes.]]"), message("assistant", "", reasoning_content="Well")]
    reply = answer(scripted, Chat(messages, template_source=name and template(name)))
    assert (reply.reasoning, reply.text) == (" then.", "Yes.")


@pytest.mark.parametrize("stream", [True, False])
def test_a_call_survives_a_space_that_only_its_grammar_allows(scripted, stream):
    script = "".join(SYNTAXES["GLM-4.7-Flash"]).replace("</tool_call>", " </tool_call>")
    reply = said(scripted, script, "GLM-4.7-Flash", tools=TOOLS, stream=stream)
    assert (reply.reasoning, reply.text, reply.calls) == ("Hmm.", "", [CALL])


@pytest.mark.parametrize("name", ["", QWEN3])
def test_thinking_can_stay_in_the_text(scripted, name):
    script = "<think>\nHmm.\n</think>\n\nYes."
    for tools in ([], TOOLS):
        reply = said(scripted, script, name, tools=tools, separate_reasoning=False)
        assert (reply.reasoning, reply.text) == ("", script)


def test_a_budget_ends_the_thinking_that_the_prompt_opened(scripted):
    reply = said(scripted, "Hmm, hmm, hmm", QWEN35, settings={"reasoning_budget": 4, "max_length": 16})
    assert (reply.reasoning, reply.end.usage.reasoning_tokens) == ("Hmm,", 4 + len("</think>"))


def test_a_request_can_name_the_thinking_tags(scripted):
    reply = said(scripted, "(Hmm.) Yes.", settings={"reasoning_start": "(", "reasoning_end": ")"})
    assert (reply.reasoning, reply.text) == ("Hmm.", "Yes.")


def test_a_ban_rewinds_inside_a_call_and_nothing_is_taken_back(scripted):
    city = {"type": "object", "properties": {"city": {"enum": ["São Paulo", "Lima"]}}, "required": ["city"]}
    tools = [{"type": "function", "function": {"name": "get_weather", "parameters": city}}]
    reply = said(scripted, TAGGED, tools=tools, parallel_tool_calls=False, settings={"banned_tokens": ["paulo"]})
    assert reply.calls == [("get_weather", {"city": "Lima"})]


@pytest.mark.parametrize(
    ("name", "opening"), [("", ""), (QWEN3, SYNTAXES[QWEN3][0]), (HARMONY, HARMONY_THOUGHT + HARMONY_ANSWER)]
)
def test_a_schema_binds_the_answer_but_neither_thinking_nor_calls(scripted, name, opening):
    settings = {"json_schema": {"enum": [42]}}
    for tools in ([], TOOLS):
        reply = said(scripted, f"{opening}47", name, tools=tools, settings=settings)
        assert (reply.reasoning.strip(), json.loads(reply.text)) == ("Hmm." if opening else "", 42)
    assert said(scripted, "".join(SYNTAXES[name]), name, tools=TOOLS, settings=settings).calls == [CALL]


@pytest.mark.parametrize("name", ["", QWEN3, HARMONY])
def test_a_prefill_is_continued_and_not_repeated(scripted, name):
    def continued(prefill, script, **settings):
        messages = [message("user", f"[[>{script}]]"), message("assistant", prefill)]
        return answer(scripted, Chat(messages, template_source=name and template(name)), **settings).text

    assert continued("Once\n", "Once\nupon") == "upon"
    schema = {"type": "array", "items": {"const": 7}, "minItems": 2, "maxItems": 2}
    assert json.loads("[7," + continued("[7,", "[7,8]", json_schema=schema)) == [7, 7]
    assert json.loads(continued("Here:", "Here:[7,8]", json_schema=schema)) == [7, 7]


def test_a_prefill_can_open_the_thinking_or_a_call(scripted):
    def continued(prefill, script):
        messages = [message("user", f"[[>{script}]]"), message("assistant", prefill)]
        return answer(scripted, Chat(messages, tools=TOOLS, template_source=template(QWEN3)))

    reply = continued("<think>\nWell", "Well, yes.</think>Yes.")
    assert (reply.reasoning, reply.text) == (", yes.", "Yes.")
    assert continued(TAGGED[:25], TAGGED).calls == [CALL]


@pytest.mark.parametrize("name", ["", QWEN3, QWEN35])
def test_long_text_full_of_near_misses_streams_as_it_is_read_whole(scripted, name):
    random = Random(1)
    parts = ["\n", "\n\n", " ", "<", "</thi ", "<tool_ ", "é", "世", "a long stretch of plain words " * 3]
    thought, text = ("a" + "".join(random.choices(parts, k=80)) + "z" for _ in range(2))
    script = SYNTAXES[QWEN35 if name == QWEN35 else QWEN3][0].replace("Hmm.", thought) + f"{text}\n{SYNTAXES[name][1]}"
    for stream in (True, False):
        reply = said(scripted, script, name, tools=TOOLS, stream=stream, settings={"max_length": 4000})
        assert (reply.reasoning.rstrip(), reply.text.rstrip(), reply.calls) == (thought, text, [CALL])


def test_a_long_call_arrives_whole(scripted):
    city = " ".join(map(str, range(1200)))
    reply = said(scripted, TAGGED.replace("São Paulo", city), tools=TOOLS, settings={"max_length": 6000})
    assert reply.calls == [("get_weather", {"city": city, "days": 3})]


def test_a_bound_too_large_for_a_grammar_does_not_refuse_the_tool(scripted):
    tools = [tool("get_weather", city="string", days="integer")]
    tools[0]["function"]["parameters"]["properties"]["city"]["maxLength"] = 100_000
    assert said(scripted, TAGGED, tools=tools).calls == [CALL]


@pytest.mark.parametrize(
    ("fields", "settings", "problem"),
    [
        ({"tool_choice": "required"}, {}, "tool_choice: .* no tools"),
        ({"tools": TOOLS, "required_tool": "lamp"}, {}, 'tool_choice: "lamp" is not among'),
        ({"tools": TOOLS, "required_tool": "get", "add_generation_prompt": False}, {}, "tool_choice: .* generation"),
        ({"tools": TOOLS * 2}, {}, 'tools: .*"get"'),
        ({"tools": [{"type": "search"}]}, {}, "tools: .*type"),
        ({"tools": [{"type": "function", "function": {"name": "a", "parameters": 5}}]}, {}, "tools: .*parameters"),
        ({"tools": [tool("a", b="nonsense")]}, {}, "tools: "),
        ({"tools": [tool("a", b="nonsense")], "template_source": template(QWEN3)}, {}, "tools: "),
        ({"tools": TOOLS}, {"grammar": 'root ::= "a"'}, "grammar: .* tools"),
    ],
)
def test_what_cannot_work_is_refused_with_the_cause(scripted, fields, settings, problem):
    with pytest.raises(RequestError, match=problem):
        answer(scripted, saying("Hi", **fields), **settings)
