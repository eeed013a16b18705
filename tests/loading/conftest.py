import pytest

from tests.support.toy_models import toy_model


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    return toy_model(tmp_path_factory.mktemp("toy") / "toy.gguf")


@pytest.fixture(scope="session")
def toy_with_experts(tmp_path_factory):
    return toy_model(tmp_path_factory.mktemp("toy") / "experts.gguf", experts=True)
