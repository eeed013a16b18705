import pickle

import numpy as np
import pytest

import kcpp
from tests.support.tiny_berts import bert_file


@pytest.fixture(scope="module")
def embedder(tmp_path_factory):
    with kcpp.load_embedder(bert_file(tmp_path_factory.mktemp("bert")), pooling="mean", context_size=32) as opened:
        yield opened


def test_pooling_norms_and_dimensions(embedder):
    rows = embedder.embed_tokens("a cat", norm=None)
    assert rows.shape == (embedder.count_tokens("a cat"), embedder.dimensions) == (6, embedder.dimensions)
    mean = rows.mean(0)
    for options, expected in [
        ({}, mean / np.linalg.norm(mean)),
        ({"norm": None}, mean),
        ({"norm": 1}, mean / np.abs(mean).sum()),
        ({"norm": 0}, mean / np.abs(mean).max() * 32760),
        ({"norm": None, "pooling": "cls"}, rows[0]),
        ({"dimensions": 4}, mean[:4] / np.linalg.norm(mean[:4])),
    ]:
        assert embedder.embed("a cat", **options) == pytest.approx(expected, rel=1e-2, abs=2e-3)
    assert embedder.embed(["dog", "a cat"])[1] == pytest.approx(embedder.embed("a cat"), abs=2e-3)
    assert embedder.embed([]).shape == (0, embedder.dimensions)


def test_a_long_input_raises_unless_it_may_be_cut(embedder):
    assert embedder.count_tokens("a " * 100) == 102
    with pytest.raises(kcpp.ContextLengthError):
        embedder.embed("a " * 100)
    assert len(embedder.embed_tokens("a " * 100, truncate=True)) == embedder.context_size


def test_reranking_puts_the_best_first(tmp_path):
    documents = ["one", "a second", "and a third"]
    with kcpp.load_embedder(bert_file(tmp_path, labels=1)) as reranker:
        ranked = reranker.rerank("which?", documents)
        assert reranker.rerank("which?", documents, top_n=1) == ranked[:1]
        assert reranker.count_tokens("a") == 4
    assert sorted((each.index, each.document) for each in ranked) == list(enumerate(documents))
    assert ranked[0].logit > ranked[1].logit > ranked[2].logit
    assert ranked[0].score == pytest.approx(1 / (1 + np.exp(-ranked[0].logit)))


def test_an_embedder_pickles_and_closes(embedder):
    with pickle.loads(pickle.dumps(embedder)) as again:
        assert again.embed("a cat") == pytest.approx(embedder.embed("a cat"))
    with pytest.raises(kcpp.ClosedError):
        again.embed("a cat")
    with pytest.raises(kcpp.ModelError, match="load_embedder"):
        kcpp.load(embedder.path)
