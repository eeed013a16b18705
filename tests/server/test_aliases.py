"""Other servers' names for settings, and the odd values that clients send."""

import pytest

from kcpp._errors import RequestError
from kcpp._settings import INT32_MAX
from kcpp.engine.generation_settings import GenerationSettings
from kcpp.server.bodies import chat_in, settings_in, without_zero_length
from kcpp.server.openai.reasoning import ReasoningField
from tests.support.conversations import said

STORY_SWITCHES = dict.fromkeys(["use_story", "use_memory", "use_authors_note", "use_world_info", "quiet"], True)


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        *(({name: 7}, {"max_length": 7}) for name in ("max_new_tokens", "n_predict", "num_predict")),
        *(({name: 64}, {"max_context_length": 64}) for name in ("truncation_length", "num_ctx")),
        ({"max_length": 5, "max_tokens": 6, "max_completion_tokens": 7}, {"max_length": 5}),
        ({"max_tokens": -1, "n_predict": 7}, {"max_length": 7}),
        ({"max_length": "-1", "top_k": "", "temperature": "", "rep_pen": None, "stop": None}, {}),
        ({"stop": [], "stopping_strings": ["a"]}, {"stop_sequence": ["a"]}),
        ({"stop_sequence": ["a"], "stop": "b", "singleline": True}, {"stop_sequence": ["a", "\n"]}),
        ({"rep_pen": "1.1", "repetition_penalty": 1.3, "repeat_penalty": "1.2"}, {"rep_pen": 1.3}),
        ({"repeat_last_n": 64}, {"rep_pen_range": 64}),
        ({"repeat_last_n": -1}, {"rep_pen_range": INT32_MAX}),
        ({"repeat_last_n": 0, "repeat_penalty": 1.2, "presence_penalty": 1}, {"rep_pen_range": 0}),
        ({"repeat_last_n": 0, "rep_pen_range": 9, "rep_pen": 1.2}, {"rep_pen_range": 9, "rep_pen": 1.2}),
        ({"dynatemp_low": 0.5, "dynatemp_high": 2}, {"temperature": 1.25, "dynatemp_range": 0.75}),
        ({"dynatemp_low": 0.5, "dynatemp_high": 2, "dynamic_temperature": False}, {}),
        ({"dynatemp_low": 0.5, "dynatemp_high": 2, "dynatemp_range": 0.1}, {"dynatemp_range": 0.1}),
        ({"skip_special_tokens": False}, {"render_special": True}),
        ({"skip_special_tokens": False, "render_special": False}, {}),
        (
            {"top_k": 40.9, "rep_pen_range": "64.0", "mirostat": "true"},
            {"top_k": 40, "rep_pen_range": 64, "mirostat": 1},
        ),
        ({"seed": "9007199254740993", "temperature": "0.7"}, {"sampler_seed": 9007199254740993, "temperature": 0.7}),
        ({"sampler_order": []}, {}),
        (STORY_SWITCHES, {}),
    ],
)
def test_what_a_request_means(given, meant):
    assert settings_in(given).model_dump() == GenerationSettings(**meant).model_dump()


@pytest.mark.parametrize("value", ["many", "1.2.3", float("inf"), float("nan"), 1e30, True])
def test_what_is_no_whole_number_is_refused(value):
    with pytest.raises(RequestError, match=r"^top_k: "):
        settings_in({"top_k": value})


def test_a_length_of_zero_is_the_default_unless_the_prompt_is_scored():
    assert settings_in(without_zero_length({"max_tokens": 0})).max_length == 1024
    assert settings_in(without_zero_length({"max_tokens": 0, "echo": True})).max_length == 0


def test_a_prompt_without_bos(scripted_server):
    counts = [scripted_server.generate("[[]]", add_bos_token=wanted)["prompt_tokens"] for wanted in (True, False)]
    assert counts == [5, 4]


@pytest.mark.parametrize(
    ("given", "variables"),
    [
        ({}, {}),
        ({"reasoning_effort": "low"}, {"reasoning_effort": "low"}),
        ({"reasoning_effort": "none"}, {"enable_thinking": False}),
        ({"reasoning": {"effort": "high", "enabled": True}}, {"reasoning_effort": "high", "enable_thinking": True}),
        ({"enable_thinking": True, "chat_template_kwargs": {"enable_thinking": False}}, {"enable_thinking": False}),
    ],
)
def test_the_ways_to_switch_thinking(given, variables):
    body = {"messages": said("Hi")} | given | ReasoningField.parse(given).as_fields()
    assert chat_in(body).template_variables == variables


def test_the_options_of_a_chat_reach_the_template(scripted_server):
    def rendered(**fields):
        return scripted_server.post("/api/extra/tokencount", {"messages": said("Hi")} | fields).json()

    assert rendered()["prompt"] == rendered(add_generation_prompt=False)["prompt"] + "<|im_start|>assistant\n"
    assert rendered(template_name="default") == rendered()
    assert rendered(template_name="tool_use")["error"]["param"] == "template_name"


def test_the_servers_defaults_reach_the_template_and_bound_an_open_ended_reply(start_scripted_server, tmp_path):
    template = tmp_path / "effort.jinja"
    template.write_text("{% for each in messages %}{{ each.content }}{% endfor %}[[>{{ reasoning_effort }}]]")
    defaults = '{"reasoning_effort": "high", "max_length": 5}'
    server = start_scripted_server("--jinjatemplate", template, "--gendefaults", defaults)

    def reply(**fields):
        return server.post("/api/chat", {"messages": said("Hi"), "stream": False} | fields).json()["message"]["content"]

    assert (reply(), reply(think="low"), reply(think="medium")) == ("high", "low", "mediu")
