"""Samplers, bans and grammars together, on SmolLM2-135M."""

import contextlib
import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import openai
import pydantic
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from tests.support.real_models import small_model, small_model_folder
from tests.support.servers import Server, events_of

STORY = "Once upon a time, in a small village by the sea, there"


class Traveller(pydantic.BaseModel):
    name: str = pydantic.Field(max_length=20)
    age: int = pydantic.Field(ge=1, le=99)
    has_luggage: bool


def test_eight_requests_in_one_batch_each_obey_their_own_settings_and_no_others():
    words = ["the", "and", "was", "lived"]
    fields = {
        "plain": {"temperature": 0},
        "bans": {"temperature": 0, "banned_tokens": [{"phrase": word, "whole_word": True} for word in words]},
        "schema": {"json_schema": Traveller.model_json_schema(), "max_tokens": 200, "ban_eos_token": False},
        "guidance": {"temperature": 0, "negative_prompt": "A story about fishermen.", "guidance_scale": 4},
        "mirostat": {"mirostat": 2, "mirostat_tau": 1, "temperature": 1},
        "dry_xtc": {"dry_multiplier": 50, "dry_base": 2, "xtc_probability": 1, "xtc_threshold": 0.05, "temperature": 1},
        "budget": {"prompt": f"<think>{STORY}", "reasoning_budget": 5, "temperature": 0},
        "n": {"n": 2, "temperature": 1.2},
    }
    everyone_has_begun = threading.Barrier(len(fields))

    def ask(name):
        common = {"prompt": STORY, "max_tokens": 60, "ban_eos_token": True, "seed": 3, "stream": True}
        scores = {"top_logprobs": 20, "post_sampling_probs": True}
        texts, tokens = {}, []
        everyone_has_begun.wait()
        *chunks, _ = events_of(server.post("/v1/completions", common | scores | fields[name], stream=True))
        for (choice,) in (chunk["choices"] for chunk in chunks):
            texts[choice["index"]] = texts.get(choice["index"], "") + choice["text"]
            tokens += choice["logprobs"]["content"] if choice["logprobs"] else []
        return texts, tokens, choice["antislop"]["rewinds"]

    flags = ["--contextsize", 512, "--poolsize", 2048, "--parallelrequests", 9]
    with contextlib.closing(Server(small_model(), *flags, scripted=False)) as server, ThreadPoolExecutor(8) as pool:
        results = dict(zip(fields, pool.map(ask, fields), strict=True))
        server.stop()
        # Had they run one after another, most would have waited for longer than a whole reply takes.
        waits = [float(seconds) for seconds in re.findall(r"waited ([\d.]+) s", server.output())]
        replies = [float(seconds) for seconds in re.findall(r"reply 60 tokens, ([\d.]+) s", server.output())]
        assert max(waits, default=0) < min(replies)
    text = {name: result[0][0] for name, result in results.items()}

    banned = re.compile(rf"\b({'|'.join(words)})\b", re.IGNORECASE)
    assert banned.search(text["plain"])
    assert not banned.search(text["bans"])
    assert [name for name in fields if results[name][2]] == ["bans"]
    assert [name for name in fields if text[name].startswith("{")] == ["schema"]
    assert 1 <= Traveller.model_validate(json.loads(text["schema"])).age <= 99
    assert [name for name in fields if "</think>" in text[name]] == ["budget"]
    assert "".join(token["token"] for token in results["budget"][1][5:]).startswith("</think>")
    assert [name for name in fields if len(set(results[name][0].values())) == 2] == ["n"]
    assert text["guidance"][:40] != text["plain"][:40]

    def choices_left(name):
        return sum(len(token["top_logprobs"]) for token in results[name][1]) / len(results[name][1])

    assert choices_left("plain") == 1
    assert choices_left("mirostat") < 4 < choices_left("n")
    ids = [token["token_id"] for token in results["dry_xtc"][1]]
    assert len(set(zip(ids, ids[1:], ids[2:], strict=False))) == len(ids) - 2


def test_the_official_client_parses_a_pydantic_model(real_server):
    with openai.OpenAI(base_url=f"{real_server.url}/v1", api_key="none") as client:
        messages = [{"role": "user", "content": "Mira is 31 and travels with luggage. Describe her as JSON."}]
        reply = client.chat.completions.parse(model="any", messages=messages, response_format=Traveller, temperature=0)
    assert reply.choices[0].message.parsed.age == 31


def test_a_seed_replays_exactly_without_reuse_whatever_the_cache_held(real_server):
    def story(**fields):
        result = real_server.generate(STORY * 8, max_length=30, cache_prompt=False, logprobs=True, **fields)
        return result["seed"], result["logprobs"]["token_logprobs"]

    seed, first = story()
    real_server.generate(STORY * 5 + " was", max_length=20, n=3)
    assert story(sampler_seed=seed) == (seed, first)


def test_a_prompts_scores_are_those_of_transformers():
    text = "The lighthouse keeper counted the ships as they came home. " * 8
    tokens = AutoTokenizer.from_pretrained(small_model_folder())(text, return_tensors="pt").input_ids
    with torch.no_grad():
        logits = AutoModelForCausalLM.from_pretrained(small_model_folder(), dtype=torch.float32)(tokens).logits[0]
    expected = logits[:-1].log_softmax(-1).gather(1, tokens[0, 1:, None])[:, 0].tolist()
    with contextlib.closing(Server(small_model("F32"), "--contextsize", 256, scripted=False)) as server:
        body = {"prompt": tokens[0].tolist(), "echo": True, "logprobs": 1, "max_tokens": 0}
        choice = server.post("/v1/completions", body).json()["choices"][0]
        refusal = server.post("/v1/completions", {"prompt": "a", "suffix": "z"}).json()["error"]
    assert (choice["text"], len(expected) > 64) == (text, True)
    assert choice["logprobs"]["token_logprobs"][1:] == pytest.approx(expected, abs=0.05)
    assert refusal["param"] == "suffix"
