"""Each generation field reaches the engine, and what it reports reaches the client."""

import json
import math
import re

import pytest

from tests.support.servers import events_of

CHAT = "/v1/chat/completions"


def text_of(server, prompt, **fields):
    return server.generate(prompt, **fields)["text"]


def alternatives(server, **fields):
    """What the samplers leave of the scripted model's 27 babbling tokens, after a prompt with repeats."""
    neutral = {"temperature": 1, "top_k": 0, "top_p": 1, "max_length": 4, "sampler_seed": 1}
    scores = {"top_logprobs": 100, "post_sampling_probs": True}
    result = server.generate("abcd abcd abcdefgh abc", **(neutral | scores | fields))
    return [
        [(top["token"], top["logprob"]) for top in entry["top_logprobs"]] for entry in result["logprobs"]["content"]
    ]


@pytest.mark.parametrize(
    ("base", "change"),
    [
        *[({}, {name: 0.5}) for name in ("temperature", "top_p", "min_p", "top_a", "tfs", "tfs_z", "typical")],
        *[({}, {name: 0.5}) for name in ("typical_p", "nsigma", "top_n_sigma", "dynatemp_range", "smoothing_factor")],
        *[({}, {name: 0.5}) for name in ("presence_penalty", "frequency_penalty", "dry_multiplier", "adaptive_target")],
        *[({}, {name: 2}) for name in ("top_k", "rep_pen", "mirostat", "mirostat_mode")],
        ({}, {"infill_sampler": True}),
        ({"top_k": 2}, {"min_keep": 5}),
        ({"rep_pen": 2}, {"rep_pen_range": 2}),
        ({"rep_pen": 2, "rep_pen_range": 12}, {"rep_pen_slope": 0.5}),
        ({"dry_multiplier": 1}, {"dry_base": 3}),
        ({"dry_multiplier": 1}, {"dry_allowed_length": 9}),
        ({"dry_multiplier": 1}, {"dry_penalty_last_n": 3}),
        ({"dry_multiplier": 1}, {"dry_sequence_breakers": '["b"]'}),
        ({"dynatemp_range": 0.5}, {"dynatemp_exponent": 3}),
        ({"smoothing_factor": 0.3}, {"smoothing_curve": 2}),
        ({"xtc_threshold": 0.03}, {"xtc_probability": 1}),
        ({"xtc_threshold": 0.03, "xtc_probability": 1}, {"xtc_threshold": 0.6}),
        ({"adaptive_target": 0.3}, {"adaptive_decay": 0.1}),
        ({"mirostat": 2}, {"mirostat_tau": 2}),
        ({"mirostat": 2, "mirostat_tau": 2.5}, {"mirostat_eta": 2}),
        ({"temperature": 3, "top_p": 0.5}, {"sampler_order": [5, 6, 0, 1, 3, 4, 2]}),
        ({"negative_prompt": "Not this"}, {"guidance_scale": 2}),
    ],
    ids="-".join,
)
def test_a_sampler_field_changes_the_distribution(scripted_server, base, change):
    before = alternatives(scripted_server, **base)
    assert alternatives(scripted_server, **base) == before
    assert alternatives(scripted_server, **(base | change)) != before


@pytest.mark.parametrize(
    "fields",
    [
        {"logit_bias": {"72": -100}},
        {"logit_bias": [[72, False]]},
        {"custom_token_bans": "5, 72"},
        {"custom_token_bans": [72]},
        {"banned_tokens": ["HELLO"]},
        {"banned_tokens": [], "banned_strings": "hello"},
        {"banned_strings": '["other", "hello"]'},
        {"banned_tokens": [{"phrase": "hello", "whole_word": True}]},
        {"banned_tokens": [{"pattern": r"h\w+o"}]},
    ],
)
def test_every_form_of_ban(scripted_server, fields):
    assert re.fullmatch("Oh, [^H]ello", text_of(scripted_server, "[[Oh, Hello]]", **fields))


@pytest.mark.parametrize("ban", ["goodbye", {"phrase": "hell", "whole_word": True}, {"phrase": "hello", "keep": 1}])
def test_a_ban_that_does_not_apply_leaves_the_reply_alone(scripted_server, ban):
    bans = ban if isinstance(ban, str) else [ban]
    result = scripted_server.generate("[[Oh, Hello]]", banned_tokens=bans)
    assert (result["text"], result["antislop"]) == ("Oh, Hello", {"rewinds": 0, "phrases": {}})


def test_the_response_counts_rewinds_by_phrase_and_the_stream_hides_them(scripted_server):
    body = {"prompt": "[[STRASSE, Große, große]]", "banned_tokens": ["straße", "roße"], "stream": True}
    *chunks, _ = events_of(scripted_server.post("/v1/completions", body | {"logit_bias": {"115": -99, "114": -30}}))
    assert re.fullmatch(".TRASSE, G.oße, g.oße", "".join(chunk["choices"][0]["text"] for chunk in chunks))
    assert chunks[-1]["choices"][0]["antislop"] == {"rewinds": 3, "phrases": {"straße": 1, "roße": 2}}


def test_a_hundred_thousand_bans_are_accepted(scripted_server):
    bans = [f"phrase number {number}" for number in range(100_000)]
    result = scripted_server.generate("[[a phrase number 7]]", banned_tokens=bans)
    assert "phrase number 7" in result["antislop"]["phrases"]


def test_the_shipped_list_and_a_file_add_to_the_requests_own(start_scripted_server, tmp_path):
    (tmp_path / "bans.txt").write_text("# Mine\r\nfrom the file\r\n", encoding="utf-16")
    server = start_scripted_server("--banlist", tmp_path / "bans.txt")
    prompt = "[[From the file. Its own. A testament to this.]]"
    assert set(server.generate(prompt)["antislop"]["phrases"]) == {"from the file"}
    phrases = server.generate(prompt, banned_tokens=["its own"], ban_cliches=True)["antislop"]["phrases"]
    assert {"from the file", "its own"} < set(phrases)
    assert any("testament" in phrase for phrase in phrases)


def test_grammars(scripted_server):
    grammar = 'root ::= "no"\nanswer ::= "yes" | "maybe"'
    assert text_of(scripted_server, "[[yes]]", grammar=grammar) == "no"
    assert text_of(scripted_server, "[[yes]]", grammar=grammar, grammar_root="answer") == "yes"
    lazy = {"grammar": 'root ::= "<n>" [0-9]', "grammar_triggers": ["<n>"]}
    assert re.fullmatch(r"Say <n>\d", text_of(scripted_server, "[[Say <n>x and more]]", **lazy))
    assert scripted_server.generate("Once", grammar=grammar, banned_tokens=["no"])["finish_reason"] == "conflict"


SCHEMA = {"type": "object", "properties": {"ok": {"const": True}}, "required": ["ok"], "additionalProperties": False}


@pytest.mark.parametrize(
    "fields",
    [
        {"json_schema": SCHEMA},
        {"grammar": json.dumps(SCHEMA)},
        {"response_format": {"type": "json_schema", "json_schema": {"name": "any", "schema": SCHEMA}}},
    ],
)
def test_every_form_of_schema(scripted_server, fields):
    assert json.loads(text_of(scripted_server, "Once", **fields)) == {"ok": True}


def test_json_object_is_an_object(scripted_server):
    fields = {"response_format": {"type": "json_object"}, "logit_bias": {str(ord("}")): 50}}
    assert json.loads(text_of(scripted_server, "[[No.]]", **fields)) == {}


def test_grammar_retain_state_continues_the_same_grammar_only(scripted_server):
    alphabet = {"grammar": 'root ::= "abcdefghij"', "max_length": 3}
    assert text_of(scripted_server, "Once", **alphabet) == "abc"
    assert text_of(scripted_server, "Once", **alphabet, grammar_retain_state=True) == "def"
    assert text_of(scripted_server, "Once", **alphabet, grammar_retain_state=True) == "ghi"
    assert text_of(scripted_server, "Once", grammar='root ::= "xyz"', grammar_retain_state=True) == "xyz"


@pytest.mark.parametrize(
    ("fields", "field", "words"),
    [
        ({"grammar": 'root ::= "a"\nother ::= ( "b"'}, "grammar", "line 2"),
        ({"grammar": "root ::= missing"}, "grammar", "missing"),
        ({"grammar": 'root ::= "a"', "grammar_root": "nowhere"}, "grammar_root", "nowhere"),
        ({"json_schema": {"properties": {"age": {"type": "whole"}}}}, "json_schema", "properties/age"),
        ({"json_schema": {}, "grammar": 'root ::= "a"'}, "json_schema", "combined"),
        ({"response_format": {"type": "yaml"}}, "response_format", "json_object"),
        ({"banned_tokens": ["fine", {"pattern": "(open"}]}, "banned_tokens", "entry 2"),
        ({"banned_tokens": ["fine", {"phrase": "a", "kep": 1}]}, "banned_tokens", "entry 2: kep"),
        ({"logit_bias": {"99999": 1}}, "logit_bias", "vocabulary"),
        ({"sampler_order": [5, 5]}, "sampler_order", ""),
    ],
)
def test_what_does_not_compile_is_refused_with_the_place(scripted_server, fields, field, words):
    response = scripted_server.post("/v1/completions", {"prompt": "Once", "stream": True, **fields})
    assert (response.status_code, response.json()["error"]["param"]) == (400, field)
    assert words in response.json()["error"]["message"]


def test_grammar_retain_state_passes_over_a_thinking_block(scripted_server):
    fields = {"json_schema": {"const": "abcdef"}, "reasoning_budget": 2, "grammar_retain_state": True}
    begun = text_of(scripted_server, "<think>", max_length=13, **fields)
    assert begun.endswith('</think>"ab')
    assert text_of(scripted_server, f"<think>{begun}", max_length=5, **fields) == 'cdef"'


def test_a_name_left_at_off_yields_to_another(scripted_server):
    assert scripted_server.generate("Once", max_length=1, sampler_seed=-1, seed=5)["seed"] == 5
    body = {"prompt": "Once", "max_tokens": 1, "logprobs": 3, "top_logprobs": None}
    assert len(scripted_server.post("/v1/completions", body).json()["choices"][0]["logprobs"]["top_logprobs"][0]) == 3


def test_the_reasoning_budget_in_tokens_or_as_an_effort(scripted_server):
    prompt = f"[[<think>{'x' * 50}]]<|im_end|><|im_start|>assistant\n"
    assert "<think>xxx!</think>" in text_of(scripted_server, prompt, reasoning_budget=3, reasoning_budget_message="!")
    assert f"<think>{'x' * 10}</think>" in text_of(scripted_server, prompt, reasoning_effort="minimal", max_length=100)
    tags = {"reasoning_start": "k>", "reasoning_end": "END", "reasoning_effort": "none"}
    assert text_of(scripted_server, prompt, **tags).startswith("<think>END")


def test_end_tokens_and_special_tokens(scripted_server):
    assert text_of(scripted_server, "[[a</s>b]]", bypass_eos=True, render_special=True, max_length=3) == "a</s>b"
    assert len(text_of(scripted_server, "[[a]]", min_tokens=6)) == 6


def test_a_suffix_is_part_of_the_prompt_in_either_order(scripted_server):
    def prompt_read(**fields):
        scores = scripted_server.generate("a", suffix="z", echo=True, logprobs=True, max_length=0, **fields)["logprobs"]
        return "".join(scores["tokens"])

    assert prompt_read() == "<s><|prefix|>a<|suffix|>z<|middle|>"
    assert prompt_read(suffix_first=True) == "<s><|suffix|>z<|prefix|>a<|middle|>"


def test_n_replies_each_replay_from_their_reported_seed(scripted_server):
    body = {"messages": [{"role": "user", "content": "Three, please"}], "max_tokens": 20}
    whole = scripted_server.post(CHAT, body | {"n": 3}).json()
    texts = [choice["message"]["content"] for choice in whole["choices"]]
    assert (len(set(texts)), whole["usage"]["completion_tokens"]) == (3, 60)
    replay = scripted_server.post(CHAT, body | {"seed": whole["choices"][2]["seed"]}).json()
    assert replay["choices"][0]["message"]["content"] == texts[2]

    *chunks, _ = events_of(
        scripted_server.post(CHAT, body | {"n": 3, "seed": whole["choices"][0]["seed"], "stream": True})
    )
    streamed = [""] * 3
    for (choice,) in (chunk["choices"] for chunk in chunks):
        streamed[choice["index"]] += choice["delta"].get("content", "")
    assert streamed == texts


def test_logprobs_stream_with_their_tokens(scripted_server):
    body = {"messages": [{"role": "user", "content": f"[[{'é x' * 20}]]"}], "logprobs": True, "top_logprobs": 2}
    *chunks, last, _ = events_of(scripted_server.post(CHAT, body | {"stream": True}))
    assert (len(chunks) > 1, last["choices"][0]["logprobs"]) == (True, None)
    for (choice,) in (chunk["choices"] for chunk in chunks):
        content = choice["logprobs"]["content"]
        assert bytes(byte for entry in content for byte in entry["bytes"]).decode() == choice["delta"]["content"]
        assert all(entry["logprob"] > -1e-6 > entry["top_logprobs"][1]["logprob"] for entry in content)


def test_logprobs_before_and_after_the_samplers(scripted_server):
    def first(**fields):
        return scripted_server.generate("Once", top_k=2, max_length=1, logprobs=1, **fields)["logprobs"]["content"][0]

    assert len(first()["top_logprobs"]) == 10
    after = first(post_sampling_probs=True, top_p=1)["top_logprobs"]
    assert (len(after), sum(math.exp(top["logprob"]) for top in after)) == (2, pytest.approx(1))


def test_echo_with_and_without_scores(scripted_server):
    def choice(**fields):
        return scripted_server.post("/v1/completions", {"prompt": "é[[hi]]", "echo": True, **fields}).json()["choices"][
            0
        ]

    assert (choice()["text"], choice()["logprobs"]) == ("é[[hi]]hi", None)
    scores = choice(logprobs=0)["logprobs"]
    assert scores["tokens"] == ["<s>", "\\xc3", "\\xa9", *"[[hi]]hi"]
    assert scores["text_offset"] == [0, 0, 1, 1, 2, 3, 4, 5, 6, 7, 8]
    assert (scores["token_logprobs"][0], scores["top_logprobs"][0]) == (None, None)
    assert choice(logprobs=1, max_tokens=0)["text"] == "é[[hi]]"


def test_debugmode_shows_candidates_on_the_console_only(start_scripted_server):
    server = start_scripted_server("--debugmode")
    assert server.generate("Once", max_length=1, top_k=3, top_p=1)["logprobs"] is None
    server.stop()
    assert re.search(r"#1 '.' [\d.]+% from ('.' [\d.]+%(, |\n)){3}", server.output())
