"""Vectors and scores against transformers, for real models and for the ways in which BERT's folders differ."""

import contextlib
import json
import os
from unittest import mock

import gguf
import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer, BertTokenizer

import otherarch
from kcpp.engine.embedding_values import EmbedderSettings, EmbedRequest
from kcpp.engine.native_embedder import NativeEmbedder
from kcpp.models import resolve
from tests.otherarch.checkpoints import write_checkpoint
from tests.support.real_models import TEST_HOME
from tests.support.tiny_berts import bert_folder

TEXTS = [
    "Berlin had 3,520,031 registered inhabitants in an area of 891.82 square kilometers.",
    "Berlin is well known for its museums.",
    "The population of Hamburg is about 1.8 million.",
    "Ünïcödé naïveté in a CAFÉ, 東京 and an emoji 🙂; don't stop!",
    "def mean(values):\n\treturn sum(values) / len(values)  # [SEP] antidisestablishmentarianism",
    "",
    "The lighthouse keeper climbed the steps of Berlin again, and wrote to her sister. " * 40,
]


def fetched(repository, quant=""):
    """The GGUF file, and the folder that it came from."""
    with mock.patch.dict(os.environ, KCPP_HOME=str(TEST_HOME)):
        path = resolve(f"hf:{repository}{quant}").path
    weights = (TEST_HOME / "models" / "hub").glob(f"{repository.replace('/', '--').lower()}/*/model.safetensors")
    return path, max(weights, key=lambda each: each.stat().st_mtime).parent


def converted(folder):
    otherarch.convert(folder, folder / "out.gguf", "F32")
    return folder / "out.gguf"


def computed(path, request, **settings):
    with contextlib.closing(NativeEmbedder(path, EmbedderSettings(threads=1, **settings))) as embedder:
        return [np.array(vectors) for vectors in embedder.embed(request)]


@torch.no_grad()
def hidden_states(folder, inputs):
    model = AutoModel.from_pretrained(folder)
    return [model(torch.tensor([ids])).last_hidden_state[0].numpy() for ids in inputs]


@torch.no_grad()
def pair_logits(folder, tokenizer, query, documents, most_tokens):
    model = AutoModelForSequenceClassification.from_pretrained(folder)
    pairs = (
        tokenizer([query], [each], truncation=True, max_length=most_tokens, return_tensors="pt") for each in documents
    )
    return np.array([model(**pair).logits[0].numpy() for pair in pairs])


def test_all_minilm_agrees_with_transformers():
    path, folder = fetched("sentence-transformers/all-MiniLM-L6-v2")
    ids = AutoTokenizer.from_pretrained(folder)(TEXTS, truncation=True, max_length=512).input_ids
    expected = np.array([rows.mean(0) / np.linalg.norm(rows.mean(0)) for rows in hidden_states(folder, ids)])
    assert (np.concatenate(computed(path, EmbedRequest(TEXTS))) * expected).sum(1).min() > 0.999
    quantized, _ = fetched("sentence-transformers/all-MiniLM-L6-v2", ":Q8_0")
    assert (np.concatenate(computed(quantized, EmbedRequest(TEXTS[:5]))) * expected[:5]).sum(1).min() > 0.999


def test_ms_marco_ranks_as_transformers_does():
    path, folder = fetched("cross-encoder/ms-marco-MiniLM-L6-v2")
    query, documents = "How many people live in Berlin?", [*TEXTS[:4], TEXTS[-1]]
    expected = pair_logits(folder, AutoTokenizer.from_pretrained(folder), query, documents, 512)[:, 0]
    actual = np.ravel(computed(path, EmbedRequest(documents, query)))
    assert actual == pytest.approx(expected, abs=0.15)
    assert list(actual.argsort()) == list(expected.argsort())


@pytest.mark.parametrize("labels", [1, 2])
def test_pairs_are_typed_pooled_and_truncated_as_in_transformers(tmp_path, labels):
    folder = bert_folder(tmp_path / "reranker", labels)
    tokenizer, documents = BertTokenizer.from_pretrained(folder), ["a cat", "", "long words " * 9]
    for query in ("why", "longer query " * 4):
        logits = pair_logits(folder, tokenizer, query, documents, 33)
        expected = logits[:, 0] if labels == 1 else logits[:, 1] - logits[:, 0]
        actual = computed(converted(folder), EmbedRequest(documents, query), context_size=33)
        assert np.ravel(actual) == pytest.approx(expected, abs=0.01)


def test_the_folder_says_how_to_pool_and_whether_case_counts(tmp_path):
    folder = bert_folder(tmp_path / "cased")
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text('{"pooling_mode_cls_token": true, "pooling_mode_mean_tokens": false}')
    (folder / "tokenizer_config.json").write_text('{"do_lower_case": false}')
    (rows,) = hidden_states(folder, BertTokenizer.from_pretrained(folder)(["a Cat"]).input_ids)
    assert computed(resolve(str(folder)).path, EmbedRequest(["a Cat"], norm=-1))[0][0] == pytest.approx(
        rows[0], abs=0.15
    )
    assert len(rows) == 4

    (folder / "1_Pooling/config.json").write_text('{"pooling_mode": "max"}')
    with pytest.raises(otherarch.ConversionError, match="pools by max"):
        converted(folder)
    (folder / "modules.json").write_text(json.dumps([{"type": "sentence_transformers.models.Dense"}]))
    with pytest.raises(otherarch.ConversionError, match="a Dense stage"):
        converted(folder)


def test_a_decoder_embeds_by_its_last_token_and_can_be_made_to_look_ahead(tmp_path):
    folder, inputs = write_checkpoint(tmp_path / "llama"), [[5, 6, 7, 8], [5, 6, 9], [200] * 250, [100] * 256, [7] * 90]
    path, expected = converted(folder), hidden_states(folder, inputs)
    for (actual,), rows in zip(computed(path, EmbedRequest(inputs, norm=-1)), expected, strict=True):
        assert actual == pytest.approx(rows[-1], abs=0.005)
    first, second = computed(path, EmbedRequest(inputs[:2], pooling="cls"), attention="non-causal")
    assert np.abs(first - second).max() > 0.01


def test_under_a_rerankers_template_a_long_query_leaves_room_for_the_document(tmp_path, monkeypatch):
    write = gguf.GGUFWriter.write_header_to_file

    def with_a_template(writer, *arguments, **options):
        writer.add_string("tokenizer.chat_template.rerank", "q {query} d {document} e")
        write(writer, *arguments, **options)

    monkeypatch.setattr(gguf.GGUFWriter, "write_header_to_file", with_a_template)
    path = converted(bert_folder(tmp_path / "reranker", 1))
    first, second = np.ravel(computed(path, EmbedRequest(["a cat", "the dog"], "long query " * 9), context_size=48))
    assert first != second
