"""The routes, on tiny random models beside the scripted one. A text has a token for each letter, and two more."""

import base64
import contextlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

from tests.support.adapters import lora_file
from tests.support.clients import ollama_client, openai_client
from tests.support.servers import Server, events_of, run_kcpp, wait_until
from tests.support.tiny_berts import PIECES, WIDTH

TEXTS = ["a cat sleeps", "stocks fell today", "why?"]


def vectors(server, inputs, **fields):
    response = server.post("/v1/embeddings", {"input": inputs, **fields})
    assert response.status_code == 200, response.text
    return np.array([entry["embedding"] for entry in response.json()["data"]])


def assert_alike(actual, expected):
    """Attention rounds by a token's place in its pass."""
    assert np.shape(actual) == np.shape(expected)
    assert np.abs(np.array(actual) - expected).max() < 5e-3 * np.abs(expected).max()


def test_the_official_clients_and_kobolds_route_get_the_same_vectors(server):
    expected = np.concatenate([vectors(server, text) for text in TEXTS])
    assert np.linalg.norm(expected, axis=1) == pytest.approx(1)
    assert np.abs(expected[0] - expected[1]).max() > 0.02

    answer = openai_client(server).embeddings.create(model="any", input=TEXTS)  # which asks for base64
    assert_alike([each.embedding for each in answer.data], expected)
    assert (answer.model, answer.usage.prompt_tokens) == ("tiny-bert", 12 + 17 + 6)
    ollama = ollama_client(server)
    assert_alike(ollama.embed("any", TEXTS).embeddings, expected)
    assert ollama.embed("any", "").embeddings == []
    assert_alike(ollama.embeddings("any", TEXTS[0]).embedding, vectors(server, TEXTS[0], embd_normalize=-1)[0])
    assert_alike(
        [each["embedding"] for each in server.post("/api/extra/embeddings", {"input": TEXTS}).json()["data"]], expected
    )

    assert server.get("/api/extra/version").json()["embeddings"] is True
    assert "tiny-bert:latest" in [each.model for each in ollama.list().models]
    assert ollama.show("tiny-bert:latest").capabilities == ["embedding"]


def test_every_pooling_and_norm_follows_from_the_tokens_vectors(server):
    (rows,) = vectors(server, "a cat", pooling="none")
    assert rows.shape == (6, WIDTH)
    for pooling, raw in {"mean": rows.mean(0), "cls": rows[0], "last": rows[-1]}.items():
        lengths = {-1: 1, 0: np.abs(raw).max() / 32760} | {p: np.linalg.norm(raw, p) for p in (1, 2, 3, 200)}
        for norm, length in lengths.items():
            (actual,) = vectors(server, "a cat", pooling=pooling, embd_normalize=norm)
            assert actual == pytest.approx(raw / length, rel=1e-4, abs=1e-6 / length), (pooling, norm)
    short = rows.mean(0)[:10]
    assert vectors(server, "a cat", dimensions=10)[0] == pytest.approx(short / np.linalg.norm(short), abs=1e-5)
    (encoded,) = vectors(server, "a cat", pooling="none", encoding_format="base64")
    assert (np.array([np.frombuffer(base64.b64decode(row), "<f4") for row in encoded]) == rows).all()


def test_token_ids_are_read_as_they_are(server):
    ids = [PIECES.index(piece) for piece in ("[CLS]", "c", "##a", "##t", "[SEP]")]
    assert_alike(vectors(server, ids), vectors(server, "Cat"))
    assert_alike(vectors(server, [ids[:2], ids])[1:], vectors(server, "cat"))


def test_truncation_keeps_the_closing_token_and_is_reported(server):
    answer = server.post("/v1/embeddings", {"input": ["ab", "abcde " * 8]}).json()
    assert [entry["truncated_tokens"] for entry in answer["data"]] == [0, 10]
    assert answer["usage"] == {"prompt_tokens": 36, "total_tokens": 36, "truncated_tokens": 10}
    assert_alike(answer["data"][1]["embedding"], vectors(server, "abcde " * 6)[0])
    assert server.post("/api/embed", {"input": "abcde " * 8}).json()["truncated_tokens"] == [10]
    wait_until(lambda: "10 did not fit" in server.output())
    refused = server.post("/api/embed", {"input": ["ab", "abcde " * 8], "truncate": False})
    assert refused.status_code == 400
    assert refused.json()["error"].startswith("input: entry 1 has 42 tokens, and the context has room for 32")


def test_many_requests_beside_a_reply_each_get_their_own_vectors(server):
    texts = [f"{number} {'word ' * (number % 6)}" for number in range(300)]
    expected = vectors(server, texts)
    body = {"prompt": "Once", "max_length": 5000, "ban_eos_token": True}
    with server.post("/api/extra/generate/stream", body, stream=True) as reply, ThreadPoolExecutor(30) as threads:
        events = events_of(reply)
        next(events)
        parts = threads.map(lambda start: vectors(server, texts[start : start + 10]), range(0, 300, 10))
        assert_alike(np.concatenate(list(parts)), expected)
        assert next(events)["token"]


def test_reranking_sorts_by_score(server):
    def ranked(documents, **fields):
        return server.post("/v1/rerank", {"query": "cats", "documents": documents, **fields}).json()["results"]

    alone = [ranked([text])[0]["logit"] for text in TEXTS]
    results = ranked(TEXTS)
    assert [each["index"] for each in results] == list(np.argsort(alone)[::-1])
    assert [each["relevance_score"] for each in results] == pytest.approx(
        1 / (1 + np.exp(-np.sort(alone)[::-1])), abs=1e-2
    )
    (best,) = ranked([{"text": text} for text in TEXTS], top_n=1, return_documents=True)
    assert best["document"] == {"text": TEXTS[results[0]["index"]]}
    assert ranked(["abcde " * 8])[0]["truncated_tokens"] == 4 + 40 + 3 - 32
    assert ranked([]) == []


@pytest.mark.parametrize(
    ("path", "body", "message"),
    [
        ("/v1/rerank", {"query": "a " * 50000, "documents": ["a"] * 30000}, "query: is too long for 30000 documents"),
        ("/v1/embeddings", {}, "input: Field required"),
        ("/v1/embeddings", {"input": []}, "input: should have at least one"),
        ("/v1/embeddings", {"input": ["a", [1]]}, "input: should be a text"),
        ("/v1/embeddings", {"input": [[1], []]}, "input: entry 1 is empty"),
        ("/v1/embeddings", {"input": [50000]}, "input: token id 50000 is outside"),
        ("/v1/embeddings", {"input": [1 << 40]}, "input: a token id is far outside"),
        ("/v1/embeddings", {"input": "a", "dimensions": 65}, "dimensions: must be from 1 to this model's 64"),
        ("/v1/embeddings", {"input": "a", "encoding_format": "int8"}, "encoding_format: should be"),
        ("/v1/embeddings", {"input": ["a"] * 40000}, "send fewer at a time"),
        ("/v1/rerank", {"query": "a", "documents": [1]}, "documents: should be a list of texts"),
        ("/v1/rerank", {"query": "a", "documents": ["a" * 40], "truncate": False}, "documents: entry 0 has 44"),
        ("/v1/rerank", {"query": "a", "documents": ["b"], "max_tokens_per_doc": 5}, "is not supported"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named(server, path, body, message):
    response = server.post(path, body)
    assert response.status_code == 400
    assert message in response.json()["error"]["message"]


def test_vectors_outlast_a_swap_of_the_text_model(server):
    expected = vectors(server, TEXTS)
    for name in ("unload_model", "initial_model"):
        assert server.post("/api/admin/reload_config", {"filename": name, "wait": True}).ok
        assert_alike(vectors(server, TEXTS), expected)
    assert server.generate("[[Hello]]")["text"] == "Hello"


def test_alone_it_explains_the_other_routes_and_survives_a_crash(embedder_file):
    with contextlib.closing(
        Server(None, "--embeddingsmodel", embedder_file, "--pooling", "cls", "--embd-normalize", 1)
    ) as alone:
        expected = vectors(alone, TEXTS, pooling="cls", embd_normalize=1)
        assert [each.id for each in openai_client(alone).models.list()] == ["tiny-bert"]
        refused = alone.post("/v1/completions", {"prompt": "a"})
        assert (refused.status_code, "only for embeddings" in refused.text, "--model" in refused.text) == (
            503,
            True,
            True,
        )
        refused = alone.post("/v1/rerank", {"query": "a", "documents": ["b"]})
        assert (refused.status_code, "--rerankmodel" in refused.text) == (501, True)
        (worker,) = psutil.Process(alone.process.pid).children()
        worker.kill()
        wait_until(lambda: alone.post("/v1/embeddings", {"input": "a"}).ok)
        assert_alike(vectors(alone, TEXTS), expected)


def test_a_model_that_does_not_suit_its_flag_is_named(embedder_file, tmp_path):
    for flags, message in (
        (("--rerankmodel", embedder_file), "tiny-bert.gguf: it has no classifier"),
        (("--embeddingsmodel", embedder_file, "--attention", "causal"), "--attention: cannot be causal"),
        (("--embeddingsmodel", lora_file(tmp_path / "style.gguf")), "style.gguf is a LoRA adapter"),
    ):
        result = run_kcpp(*flags, "--port", 0)
        assert result.returncode != 0
        assert message in result.stderr
        assert "Traceback" not in result.stderr
