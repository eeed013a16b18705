import contextlib

import pytest

from tests.support.servers import Server
from tests.support.tiny_berts import bert_file


@pytest.fixture(scope="module")
def embedder_file(tmp_path_factory):
    return bert_file(tmp_path_factory.mktemp("embedder"))


@pytest.fixture(scope="module")
def reranker_file(tmp_path_factory):
    return bert_file(tmp_path_factory.mktemp("reranker"), "tiny-reranker", labels=1)


@pytest.fixture(scope="module")
def server(scripted_file, embedder_file, reranker_file):
    flags = ("--embeddingsmodel", embedder_file, "--rerankmodel", reranker_file, "--embeddingsmaxctx", 32)
    with contextlib.closing(Server(scripted_file, *flags, "--threads", 1, "--admin")) as started:
        yield started
