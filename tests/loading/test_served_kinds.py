"""Batching, bans and the cache through the real server, on tiny random models with each kind of memory."""

import contextlib
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.servers import Server
from tests.support.tiny_models import WINDOW, tiny_model

WORDS = "ship owl tea river stone cloud green seven under slowly".split()  # noqa: SIM905
LENGTH = WINDOW + 8


@pytest.fixture(scope="module", params=["window", "window --noswa", "recurrent", "hybrid", "experts"])
def server(request, tmp_path_factory):
    kind, *flags = request.param.split()
    path = tiny_model(kind, tmp_path_factory.mktemp("tiny"))
    # An F32 cache keeps rounding, which differs with the batch, far below the margins between words.
    flags += ["-t", 1, "-c", 1024, "--parallelrequests", 4, "--quantkv", "f32", "--checkpointinterval", 32, "-b", 64]
    with contextlib.closing(Server(path, *flags, scripted=False)) as started:
        started.flags = flags
        yield started


def prose(seed, words=150):
    return " ".join(random.Random(seed).choices(WORDS, k=words))


def complete(server, prompt, **fields):
    body = {"prompt": prompt, "max_tokens": 8, "temperature": 0, "rep_pen": 1, **fields}
    response = server.post("/v1/completions", body)
    assert response.status_code == 200, response.text
    return response.json()["choices"][0]["text"], response.json()["cache"]


def cold(server, prompt, **fields):
    text, cache = complete(server, prompt, cache_prompt=False, **fields)
    assert cache["exact_tokens"] == cache["approximate_tokens"] == 0
    return text


def test_a_batch_writes_what_each_request_writes_alone(server):
    prompts = [prose(f"batch {index}", 40 + 25 * index) for index in range(4)]
    alone = [cold(server, prompt, max_tokens=16) for prompt in prompts]
    endless = {"prompt": "Once", "max_tokens": 1_000_000, "stream": True}
    # That reply never ends, so the others can finish only by sharing its steps.
    with server.post("/v1/completions", endless, stream=True), ThreadPoolExecutor(4) as clients:
        together = list(clients.map(lambda prompt: cold(server, prompt, max_tokens=16), prompts))
    assert together == alone
    assert len(set(alone)) == len(prompts)


@pytest.mark.parametrize("phrase_length", [2, WINDOW + 2])
def test_a_ban_goes_back_as_if_the_phrase_had_never_begun(server, phrase_length):
    prompt = prose("ban", 60)
    words = cold(server, prompt, max_tokens=LENGTH).split()
    phrase = " ".join(words[3 : 3 + phrase_length])
    start = next(index for index in range(4) if words[index : index + phrase_length] == phrase.split())
    banned = complete(server, prompt, max_tokens=LENGTH, banned_strings=[phrase])[0]
    assert phrase not in banned
    assert banned.split()[:start] == words[:start]
    assert banned.split()[start] != words[start]
    # What follows the detour is what a fresh read of the text up to there gives.
    kept = "".join(f" {word}" for word in banned.split()[: start + 1])
    assert banned == kept + cold(server, prompt + kept, max_tokens=LENGTH - start - 1, banned_strings=[phrase])


def test_a_next_turn_a_retry_and_an_edit_reuse_the_cache_and_write_the_same(server):
    prompt = prose("cache")
    reply, _ = complete(server, prompt)
    complete(server, prose("a side request"))
    turn = f"{prompt}{reply} {prose('turn', 10)}"
    edited = f"{prompt.rsplit(' ', 20)[0]} {prose('edit', 10)}"
    answers = [(text, *complete(server, text, exact_cache=True)) for text in (turn, turn, edited)]
    read = [cache["read_tokens"] for _, _, cache in answers]
    assert read[0] <= 11
    assert read[1] <= 8
    assert read[2] <= (11 if "--noswa" in server.flags else 100)
    assert [text for _, text, _ in answers] == [cold(server, text) for text, _, _ in answers]
