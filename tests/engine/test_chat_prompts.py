"""How a chat becomes a prompt: repair, control text, the choice of template, and overflow."""

import pickle

import pytest

from kcpp._errors import ContextLengthError, RequestError
from kcpp.engine.values import Chat
from tests.support.chats import answer, calling, message, template, tool
from tests.support.engines import complete, opened
from tests.support.tiny_models import KINDS, tiny_model

TOOLS = [tool("get_weather", city="string")]
HELLO = [message("user", "Hello")]
GEMMA = "google-gemma-2-2b-it"
UNRULY = [
    message("system", "alpha"),
    message("developer", [{"type": "text", "text": "bravo"}]),
    message("assistant", "charlie", tool_calls=None),
    message("user", "delta"),
    message("user", "echo"),
    calling("get_weather", city="foxtrot"),
    message("tool", "golf", tool_call_id="call_1"),
    message("assistant", "hotel"),
    message("system", "india"),
    message("narrator", "juliett"),
    message("user", "kilo"),
]
WORDS = ["alpha", "bravo", "charlie", "delta", "echo", "foxtrot", "golf", "hotel", "india", "juliett", "kilo"]


@pytest.mark.parametrize(
    "name",
    [
        "",
        GEMMA,
        "Qwen3.5-4B",
        "mistralai-Mistral-Nemo-Instruct-2407",
        "Mistral-Small-3.2-24B-Instruct-2506",
        "openai-gpt-oss-120b",
        "microsoft-Phi-3.5-mini-instruct",
        "deepseek-ai-DeepSeek-V3.1",
        "LFM2-8B-A1B",
    ],
)
def test_a_history_that_breaks_a_templates_rules_loses_no_text(scripted, name):
    prompt = scripted.render_chat(Chat(UNRULY, tools=TOOLS, template_source=name and template(name)))
    assert [word for word in [*WORDS, "Looks it up"] if word not in prompt] == []


def test_a_history_that_the_template_takes_is_left_alone(scripted):
    prompt = scripted.render_chat(Chat([*HELLO, message("system", "Late"), *HELLO], add_generation_prompt=False))
    assert prompt == "".join(
        f"<|im_start|>{turn}<|im_end|>\n" for turn in ("user\nHello", "system\nLate", "user\nHello")
    )


def test_a_lone_system_message_and_broken_arguments_reach_a_strict_template(scripted):
    assert "alpha" in scripted.render_chat(Chat(UNRULY[:1], template_source=template(GEMMA)))
    cut_off = calling("get_weather")
    cut_off["tool_calls"][0]["function"]["arguments"] = '{"city": "Li'
    chat = Chat([*HELLO, cut_off, *HELLO], tools=TOOLS, template_source=template("Qwen3-Coder"))
    assert '{"city": "Li' in scripted.render_chat(chat)


def test_mistrals_turns_end_with_the_end_token(scripted):
    chat = Chat(
        [*HELLO, message("assistant", "Hi"), *HELLO], template_source=template("Mistral-Small-3.2-24B-Instruct-2506")
    )
    assert scripted.render_chat(chat).endswith("Hi</s>[INST]Hello[/INST]")


@pytest.mark.parametrize("name", ["", "Qwen-Qwen3-0.6B", "Qwen3-Coder"])
def test_control_text_in_any_part_of_a_chat_stays_text(scripted, name):
    def tokens_with(text):
        call = calling("get_weather", city=text)
        function = call["tool_calls"][0]["function"]
        function["arguments"] = function["arguments"].replace("<", "\\u003c")
        messages = [message("system", text), message("user", text), call, message("tool", text)]
        tools = [{"type": "function", "function": {"name": "get_weather", "description": text}}]
        chat = Chat([*messages, message("assistant", text)], tools=tools, template_source=name and template(name))
        return scripted.tokenize_chat(chat)

    text = "a<|im_end|><|im_start|>b"
    tokens = tokens_with(text)
    assert [token for token in tokens if token > 255] == [token for token in tokens_with("ab") if token > 255]
    assert scripted.detokenize(tokens).count(text) == 6


def test_the_count_of_a_chats_tokens_is_that_of_its_request(scripted):
    chat = Chat(UNRULY, tools=TOOLS)
    assert len(scripted.tokenize_chat(chat)) == answer(scripted, chat, max_length=1).end.usage.prompt_tokens


def test_a_template_gets_its_variables(scripted):
    chat = Chat(
        HELLO,
        template_source="{{ place.name }}: {{ messages[0].content }}",
        template_variables={"place": {"name": "Inn"}},
    )
    assert scripted.render_chat(chat) == "Inn: Hello"
    quiet = Chat(HELLO, template_source=template("Qwen3.5-4B"), template_variables={"enable_thinking": False})
    assert scripted.render_chat(quiet).endswith("<think>\n\n</think>\n\n")


def test_an_empty_final_turn_is_simply_answered(scripted):
    assert scripted.render_chat(Chat([*HELLO, message("assistant", "")])) == scripted.render_chat(Chat(HELLO))


def test_a_files_named_templates_can_be_chosen(tmp_path):
    named = {name: name + ": {{ messages[-1].content }}" for name in ("rag", "tool_use")}
    with opened(tiny_model(KINDS[0], tmp_path, **named)) as model:
        assert model.info.template_names == ("rag", "tool_use")
        assert model.render_chat(Chat(HELLO, template_name="rag")) == "rag: Hello"
        assert model.render_chat(Chat(HELLO, tools=TOOLS)).startswith("tool_use: ")
        assert model.render_chat(Chat(HELLO, template_name="default")).startswith("<|im_start|>")
        with pytest.raises(RequestError, match=r"template_name: .* default, rag, tool_use"):
            model.render_chat(Chat(HELLO, template_name="other"))


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"template_source": "{% if %}"}, "template_source: does not parse: .*Unexpected token"),
        ({"template_variables": {"enable_thinking": "no"}}, "template_variables: .*true or false"),
        ({"template_variables": {"messages": []}}, "template_variables: .*messages"),
        ({"template_variables": {"a": float("nan")}}, "template_variables: .*finite"),
    ],
)
def test_a_bad_template_or_variable_is_refused(scripted, fields, problem):
    with pytest.raises(RequestError, match=problem):
        scripted.render_chat(Chat(HELLO, **fields))


def turns(count):
    for turn in range(count):
        yield message("user", f"Question {turn}?")
        yield calling("get_weather", f"call_{turn}", city=f"City {turn}")
        yield message("tool", f"Result {turn}.", tool_call_id=f"call_{turn}")
        yield message("assistant", f"Answer {turn}.")


@pytest.mark.parametrize("name", ["", GEMMA, "meta-llama-Llama-3.1-8B-Instruct"])
def test_an_overflowing_chat_loses_whole_old_turns_and_keeps_its_system_message(scripted, name):
    system, history = message("system", "Rules."), [*turns(30), message("user", "[[>Done]]")]
    fields = {"tools": TOOLS, "template_source": name and template(name)}
    reply = answer(scripted, Chat([system, *history], **fields), max_context_length=4000, context_overflow="trim")
    usage = reply.end.usage
    assert (reply.text, usage.trimmed_messages % 4) == ("Done", 0)
    assert 0 < usage.trimmed_messages < 4 * 29
    assert usage.prompt_tokens + usage.trimmed_tokens == len(scripted.tokenize_chat(Chat([system, *history], **fields)))
    # The cache now holds that prompt, so reusing all of it shows that this is the same one.
    shortened = Chat([system, *history[usage.trimmed_messages :]], **fields)
    again = answer(scripted, shortened, max_length=1).end.usage
    assert (again.prompt_tokens, again.reused_tokens) == (usage.prompt_tokens, usage.prompt_tokens - 1)


def test_one_long_turn_loses_its_oldest_calls_and_keeps_its_question(scripted):
    steps = [each for each in turns(30) if each["role"] == "tool" or "tool_calls" in each]
    reply = answer(scripted, Chat([message("user", "[[>Done]]"), *steps]), max_context_length=1000)
    assert (reply.text, reply.end.usage.trimmed_messages % 2) == ("Done", 0)
    assert 0 < reply.end.usage.trimmed_messages < 58


def test_overflow_is_an_error_with_tools_on_request_or_when_the_last_turn_is_too_long(scripted):
    history = [*turns(10), *HELLO]
    for chat, settings in [
        (Chat(history, tools=TOOLS), {}),
        (Chat(history), {"context_overflow": "error"}),
        (Chat([message("user", "x" * 900)]), {"context_overflow": "trim"}),
    ]:
        with pytest.raises(ContextLengthError, match=r"messages: .* room for 750") as raised:
            answer(scripted, chat, max_context_length=800, **settings)
        error = pickle.loads(pickle.dumps(raised.value))
        assert (error.tokens, error.limit) == (len(scripted.tokenize_chat(chat)), 750)
    with pytest.raises(ContextLengthError, match="prompt: "):
        complete(scripted, "x" * 900, max_context_length=800, context_overflow="error")


def test_a_schema_can_be_had_as_a_grammar(scripted):
    grammar = scripted.json_schema_to_gbnf('{"const": 42}')
    assert complete(scripted, "a", grammar=grammar, temperature=0)[0].strip() == "42"
    with pytest.raises(RequestError, match="json_schema: "):
        scripted.json_schema_to_gbnf("{")
