"""The calls that SillyTavern makes, with the bodies that it sends."""

from tests.support.servers import events_of

SAMPLERS = {
    "temperature": 0.8,
    "top_k": 0,
    "top_p": 0.95,
    "min_p": 0.05,
    "top_a": 0,
    "typical": 1,
    "tfs": 1,
    "rep_pen": 1.1,
    "rep_pen_range": 1024,
    "mirostat": 0,
    "mirostat_tau": 5,
    "mirostat_eta": 0.1,
    "sampler_order": [6, 0, 1, 3, 4, 2, 5],
    "grammar": "",
}
STOPS = ["\nMara:", "<|im_end|>"]
TEXT_COMPLETION = {
    "prompt": "<|im_start|>user\nDescribe the harbour at dawn.<|im_end|>\n<|im_start|>assistant\n",
    "stream": True,
    "api_type": "koboldcpp",
    "api_server": "http://127.0.0.1:5001",
    **SAMPLERS,
    **dict.fromkeys(["max_tokens", "max_new_tokens", "n_predict", "num_predict"], 250),
    "truncation_length": 8192,
    "num_ctx": 8192,
    "typical_p": 1,
    "tfs_z": 1,
    "repetition_penalty": 1.1,
    "repeat_penalty": 1.1,
    "rep_pen_slope": 1,
    "frequency_penalty": 0,
    "presence_penalty": 0,
    "repetition_penalty_range": 1024,
    "repeat_last_n": 1024,
    "smoothing_factor": 0,
    "smoothing_curve": 1,
    "dry_multiplier": 0.8,
    "dry_base": 1.75,
    "dry_allowed_length": 2,
    "dry_penalty_last_n": 0,
    "dry_sequence_breakers": '["\\n", ":", "*"]',
    "xtc_threshold": 0.1,
    "xtc_probability": 0,
    "mirostat_mode": 0,
    "seed": -1,
    "sampler_seed": -1,
    "stop": STOPS,
    "stopping_strings": STOPS,
    "ban_eos_token": False,
    "ignore_eos": False,
    "add_bos_token": True,
    "skip_special_tokens": True,
    "custom_token_bans": "",
    "banned_strings": [],
    "grammar_string": "",
    "guidance_scale": 1,
    "negative_prompt": "",
    "skew": 0,
    "min_tokens": 0,
    "max_tokens_second": 0,
    "legacy_api": False,
}
CLASSIC = {
    "prompt": "Mara: Is the ferry running today?\nKeeper:",
    "max_context_length": 8192,
    "max_length": 200,
    "rep_pen_slope": 0.9,
    "stop_sequence": ["\nMara:"],
    **SAMPLERS,
    **dict.fromkeys(["use_story", "use_memory", "use_authors_note", "use_world_info", "singleline"], False),
    "use_default_badwordsids": False,
}


def test_text_completion(real_server):
    assert real_server.get("/v1/models").json()["data"][0]["id"].startswith("koboldcpp/SmolLM2")
    props = real_server.get("/props").json()
    assert ("<|im_start|>" in props["chat_template"], props["default_generation_settings"]["n_ctx"]) == (True, 2048)
    count = real_server.post("/api/extra/tokencount", {"prompt": TEXT_COMPLETION["prompt"]}).json()
    assert count["value"] == len(count["ids"]) > 10
    assert count.keys().isdisjoint(["length", "count", "tokens"])  # any of these would be read in place of `value`

    *chunks, done = events_of(real_server.post("/v1/completions", TEXT_COMPLETION | {"sampler_seed": 1}))
    text = "".join(chunk["choices"][0]["text"] for chunk in chunks)
    assert (done, len(text.split()) > 3, "<|im_end|>" in text) == ("[DONE]", True, False)


def test_the_stop_button_sends_an_abort_without_a_body(scripted_server):
    events = events_of(scripted_server.post("/v1/completions", TEXT_COMPLETION | {"max_tokens": 8000}, stream=True))
    next(events)
    assert scripted_server.post("/api/extra/abort").json()["success"] == "true"
    assert list(events)[-1] == "[DONE]"
    assert scripted_server.get("/api/extra/perf").json()["last_token_count"] < 8000


def test_koboldai_classic(real_server):
    assert real_server.get("/api/v1/info/version").json()["result"] >= "1.2.4"
    assert real_server.get("/api/extra/version").json()["result"][0].isalpha()  # letters sort above every version gate
    body = CLASSIC | {"sampler_seed": 1}
    text = real_server.post("/api/v1/generate", body).json()["results"][0]["text"]
    assert text.strip()
    assert "\nMara:" not in text
    # Every event must be JSON, so no [DONE].
    *pieces, last = events_of(real_server.post("/api/extra/generate/stream", body))
    assert "".join(piece["token"] for piece in pieces).strip()
    assert last["finish_reason"] in ("stop", "length")


def test_both_bodies_stop_where_the_user_would_speak(scripted_server):
    script = {"prompt": "[[Not today.\nMara: Why?]]", "dry_multiplier": 0}  # the scripted model repeats its prompt
    assert scripted_server.generate(**CLASSIC | script)["text"] == "Not today."
    *chunks, _ = events_of(scripted_server.post("/v1/completions", TEXT_COMPLETION | script))
    assert "".join(chunk["choices"][0]["text"] for chunk in chunks) == "Not today."
