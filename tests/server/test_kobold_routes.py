"""Kobold's routes for information, tokens and what kcpp lacks, and the spellings of their paths."""

import html
import re

import pytest
import requests


@pytest.mark.parametrize(
    ("path", "answer"),
    [
        ("/api/v1/info/version", {"result": "1.2.5"}),
        ("/api/v1/config/max_length", {"value": 1024}),
        ("/api/v1/config/max_context_length", {"value": 8192}),
        ("/api/extra/true_max_context_length", {"value": 8192}),
        ("/api/v1/config/soft_prompt", {"value": ""}),
        ("/api/v1/config/soft_prompts_list", {"values": []}),
        ("/api/extra/preloadstory", {}),
        ("/ping", {"status": "healthy"}),
    ],
)
def test_information(scripted_server, path, answer):
    assert scripted_server.get(path).json() == answer


def test_props_has_what_sillytavern_derives_its_settings_from(scripted_server):
    props = scripted_server.get("/props").json()
    assert isinstance(props["chat_template"], str)
    assert (props["default_generation_settings"], props["n_ctx"]) == ({"n_ctx": 8192}, 8192)
    assert (props["model_path"], props["total_slots"]) == ("koboldcpp/scripted", 8)


def test_every_address_that_the_server_gives_out_answers(scripted_server):
    service = scripted_server.get("/.well-known/serviceinfo").json()
    manifest = scripted_server.get("/manifest.json").json()
    paths = [service["software"]["logo"], manifest["icons"][0]["src"]]
    paths += [api[link] for api in service["api"].values() for link in ("rel_url", "documentation")]
    assert {scripted_server.get(path).status_code for path in paths} == {200}
    assert scripted_server.get("/lcpp/").url == scripted_server.url + "/"


@pytest.mark.parametrize(
    ("prompt", "fields", "stop_reason", "tokens"),
    [
        ("[[one, two]]", {}, 1, 9),
        ("[[one, two]]", {"stop_sequence": [","]}, 2, 4),
        ("[[one, two]]", {"max_length": 2}, 0, 2),
        ("[[!fail]]", {}, -2, 0),
    ],
)
def test_perf_describes_the_last_reply(scripted_server, prompt, fields, stop_reason, tokens):
    before = scripted_server.get("/api/extra/perf").json()
    scripted_server.generate(prompt, sampler_seed=7, **fields)
    perf = scripted_server.get("/api/extra/perf").json()
    assert (perf["stop_reason"], perf["last_token_count"], perf["last_seed"]) == (stop_reason, tokens, 7)
    assert (perf["total_gens"] - before["total_gens"], perf["idle"], perf["queue"]) == (1, 1, 0)
    if tokens:
        assert perf["last_input_count"] == 13
        assert perf["last_eval"] * perf["last_eval_speed"] == pytest.approx(1000)


@pytest.mark.parametrize(
    "path",
    ["/api/v1/model/", "/api/latest/model", "/api/api/v1/model", "/v1/api/latest/model/", "//api/v1//model?x=1"],
)
def test_a_path_may_be_spelled_in_other_ways(scripted_server, path):
    assert scripted_server.get(path).json() == {"result": "koboldcpp/scripted"}


@pytest.mark.parametrize("path", ["/api/v1/chat/completions", "/v1/v1/chat/completions/", "/v1/chat/completions?a=b"])
def test_another_spelling_keeps_the_body(scripted_server, path):
    answer = scripted_server.post(path, {"messages": [{"role": "user", "content": "[[hi]]"}]}).json()
    assert answer["choices"][0]["message"]["content"] == "hi"


@pytest.mark.parametrize(
    ("path", "status"), [("/api/latest/generate/", 405), ("/other/props", 404), ("/other/api", 404), ("/x/v1", 404)]
)
def test_what_no_spelling_finds(scripted_server, path, status):
    assert scripted_server.get(path).status_code == status


def test_routes_also_answer_below_lcpp(scripted_server):
    assert scripted_server.get("/lcpp/props").json() == scripted_server.get("/props").json()


def test_the_oldest_route(scripted_server):
    assert scripted_server.post("/request", {"text": "[[one, two]]", "max": 3}).json() == {"data": {"seqs": ["one"]}}
    failed = scripted_server.post("/request", {"text": "[[!fail]]"})
    assert (failed.status_code, failed.json()["detail"]["msg"]) == (500, "the script asked for a failure")


def test_detokenize_undoes_tokenize(scripted_server):
    ids = scripted_server.post("/api/extra/tokenize", {"prompt": "Grüße</s>", "special": False}).json()["ids"]
    assert scripted_server.post("/api/extra/detokenize", {"ids": ids}).json() == {
        "result": "Grüße</s>",
        "success": True,
    }
    assert scripted_server.post("/api/extra/detokenize", {"ids": ids, "special": False}).json()["result"] == "Grüße"


@pytest.mark.parametrize("body", [{}, {"ids": "12"}, {"ids": [-1]}, {"ids": [5, 99999]}])
def test_detokenize_refuses_what_is_no_token(scripted_server, body):
    refused = scripted_server.post("/api/extra/detokenize", body)
    assert (refused.status_code, refused.json()["result"], refused.json()["success"]) == (400, "", False)
    assert refused.json()["detail"]["msg"].startswith("ids")


@pytest.mark.parametrize("body", [{"enum": ["fog"]}, {"schema": {"enum": ["fog"]}}])
def test_a_schemas_grammar_can_be_sent_back(scripted_server, body):
    converted = scripted_server.post("/api/extra/json_to_grammar", body).json()
    assert converted["success"] is True
    assert scripted_server.generate("Once", grammar=converted["result"])["text"].strip() == '"fog"'


def test_a_schema_without_a_grammar_says_why(scripted_server):
    failed = scripted_server.post("/api/extra/json_to_grammar", {"$ref": "other.json"})
    assert (failed.status_code, failed.json()["success"], "$ref" in failed.json()["error"]) == (200, False, True)
    assert scripted_server.post("/api/extra/json_to_grammar", data="{").status_code == 400


@pytest.mark.parametrize(
    ("method", "path", "feature"),
    [
        ("POST", "/api/extra/websearch", "web search"),
        ("POST", "/mcp", "the MCP proxy"),
        ("GET", "/v1/sdapi/v1/sd-models", "image generation"),
        ("GET", "/api/history", "image generation"),
        ("POST", "/v1/audio/transcriptions", "speech to text"),
        ("POST", "/api/extra/tts", "text to speech"),
        ("POST", "/api/extra/music/generate", "music generation"),
        ("GET", "/slots", "llama-server's slots"),
    ],
)
def test_what_kcpp_lacks_says_so(scripted_server, method, path, feature):
    response = requests.request(method, scripted_server.url + path, timeout=60)
    assert (response.status_code, response.json()["error"]["message"]) == (501, f"kcpp does not support {feature}")


def test_the_form_continues_its_text_and_keeps_it_after_a_mistake(scripted_server):
    def submit(length):
        page = scripted_server.post("/noscript", data={"prompt": "</textarea>\r\n[[one, two]]", "max_length": length})
        return page, html.unescape(re.search(r"<textarea.*?>\n(.*?)</textarea>", page.text, re.DOTALL)[1])

    assert submit("3")[1] == "</textarea>\n[[one, two]]one"
    page, text = submit("many")
    assert (page.status_code, text) == (400, "</textarea>\n[[one, two]]")
    assert "max_length: should be" in page.text
