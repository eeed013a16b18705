from concurrent.futures import ThreadPoolExecutor

import pytest

import kcpp
from tests.support.servers import events_of, wait_until

STREAM = "/api/extra/generate/stream"


def test_it_introduces_itself_as_clients_expect(scripted_server):
    assert scripted_server.get("/api/v1/model").json() == {"result": "koboldcpp/scripted"}
    version = scripted_server.get("/api/extra/version").json()
    assert (version["result"], version["version"], version["admin"]) == ("KoboldCpp", "1.115", 0)
    assert version["software"] == {"name": "kcpp", "version": kcpp.__version__}
    assert {name for name, value in version.items() if value is True} == {"llm", "jinja", "guidance"}


def test_generate(scripted_server):
    result = scripted_server.generate("[[Grüße 😀]]", sampler_seed=5)
    assert result.pop("timings")["predicted_n"] == 13
    assert sum(result.pop("cache").values()) == 17
    assert result == {
        "trimmed": {"messages": 0, "tokens": 0},
        "text": "Grüße 😀",
        "tool_calls": [],
        "finish_reason": "stop",
        "logprobs": None,
        "prompt_tokens": 17,
        "completion_tokens": 13,
        "seed": 5,
        "antislop": {"rewinds": 0, "phrases": {}},
    }


@pytest.mark.parametrize(
    ("fields", "text", "reason"),
    [
        ({"max_length": 3}, "one", "length"),
        ({"max_length": "3", "max_tokens": 5, "temperature": None}, "one", "length"),
        ({"stop_sequence": ["", " tw"]}, "one,", "stop"),
        ({"stop_sequence": [], "stop": " tw", "trim_stop": False}, "one, tw", "stop"),
        ({"memory": "[[lost]]", "some_future_field": 1}, "one, two", "stop"),
    ],
)
def test_fields_shape_the_reply(scripted_server, fields, text, reason):
    result = scripted_server.generate("[[one, two]]", **fields)
    assert (result["text"], result["finish_reason"]) == (text, reason)


def test_memory_survives_a_prompt_that_overflows(scripted_server):
    prompt = "x" * 500 + "<|im_start|>assistant\n"
    result = scripted_server.generate(prompt, memory="[[kept]]", max_context_length=100, max_length=10)
    assert (result["text"], result["prompt_tokens"]) == ("kept", 92)


def test_a_banned_end_token_lets_the_reply_run_on(scripted_server):
    for name in ("ban_eos_token", "use_default_badwordsids", "ignore_eos"):
        assert len(scripted_server.generate("[[hi]]", max_length=9, **{name: True})["text"]) == 9


def test_a_seed_repeats_a_reply_and_none_varies_it(scripted_server):
    def texts(**fields):
        return {scripted_server.generate("Once", max_length=30, **fields)["text"] for _ in range(2)}

    assert len(texts(sampler_seed=0)) == 1
    assert len(texts()) == 2


def test_broken_text_comes_back_as_whole_characters(scripted_server):
    assert scripted_server.generate([*b"[[a\xffb\xe2\x82]]"])["text"] == "a\ufffdb"
    half = "[[cut \ud83d]]"
    assert scripted_server.generate(half, memory="\ud83d", stop_sequence=["x\ud83d"])["text"] == "cut \ufffd"


def test_the_stream_has_kobolds_framing(scripted_server):
    text = "é😀 " * 30
    response = scripted_server.post(STREAM, {"prompt": f"[[{text}]]"})
    assert response.headers["Content-Type"].startswith("text/event-stream")
    assert response.headers["X-Accel-Buffering"] == "no"
    *frames, rest = response.text.split("\n\n")
    assert rest == ""
    assert all(frame.startswith("event: message\ndata: {") for frame in frames)
    *pieces, last = events_of(response)
    assert len(pieces) > 1
    assert "".join(piece["token"] for piece in pieces) == text
    assert {piece["finish_reason"] for piece in pieces} == {None}
    assert last.items() >= {"token": "", "finish_reason": "stop"}.items()


def test_abort_stops_only_the_job_that_it_names(scripted_server):
    def start(**fields):
        events = events_of(scripted_server.post(STREAM, {"prompt": "Once", "max_length": 8000, **fields}, stream=True))
        next(events)
        return events

    def abort(body=None):
        return scripted_server.post("/api/extra/abort", body).json()

    keyed, plain = start(genkey="KCPP1234"), start()
    assert abort({"genkey": "KCPP0000"}) == {"success": "false", "done": "false"}
    assert abort() == {"success": "true", "done": "true"}
    assert len(list(plain)) < 200
    assert abort()["success"] == "false"
    assert next(keyed)["finish_reason"] is None
    assert abort({"genkey": "KCPP1234"})["success"] == "true"
    assert list(keyed)[-1].items() >= {"token": "", "finish_reason": "length"}.items()


def test_an_aborted_request_returns_at_once_even_inside_its_prompt(scripted_server):
    with ThreadPoolExecutor() as pool:
        pending = pool.submit(scripted_server.generate, "long " * 1400, genkey="mine")
        wait_until(lambda: scripted_server.post("/api/extra/abort", {"genkey": "mine"}).json()["success"] == "true")
    assert (pending.result()["text"], pending.result()["finish_reason"]) == ("", "length")


def test_tokencount(scripted_server):
    def count(body):
        return scripted_server.post("/api/extra/tokencount", body)

    assert count({"prompt": "hi"}).json() == {"value": 3, "ids": [256, 104, 105], "prompt": "hi"}
    assert count({"prompt": "hi</s>", "special": False}).json()["ids"] == [104, 105, 257]
    chat = count({"messages": [{"role": "user", "content": "hi"}]}).json()
    assert (chat["prompt"], chat["value"]) == ("<|im_start|>user\nhi<|im_end|>\n<|im_start|>assistant\n", 22)
    refused = count({"prompt": 5})
    assert (refused.status_code, refused.json()["value"], refused.json()["error"]["param"]) == (400, -1, "prompt")


def test_an_engine_failure_is_a_finish_reason_with_its_cause(scripted_server):
    result = scripted_server.generate("[[!fail]]")
    assert (result["finish_reason"], result["error"]) == ("error", "the script asked for a failure")
    assert scripted_server.generate("[[well]]")["text"] == "well"
