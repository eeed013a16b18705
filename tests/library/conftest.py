import pytest

import kcpp
from tests.support.real_models import small_model
from tests.support.scripted import SCRIPTED_LIBRARY


@pytest.fixture
def load_scripted(scripted_file, monkeypatch):
    monkeypatch.setenv("KCPP_LIBRARY", str(SCRIPTED_LIBRARY))
    opened = []

    def load(file=scripted_file, **options):
        opened.append(kcpp.load(file, **{"parallel_requests": 8, **options}))
        return opened[-1]

    yield load
    for model in opened:
        model.close()


@pytest.fixture
def scripted(load_scripted):
    return load_scripted()


@pytest.fixture(scope="module")
def real():
    with kcpp.load(small_model(), context_size=512, threads=1, no_draft=True) as model:
        yield model
