import contextlib

import pytest

from tests.support.servers import Server


@pytest.fixture
def home(tmp_path):
    return tmp_path / "home"


@pytest.fixture
def serving(scripted_file, home):
    return lambda *flags, **options: contextlib.closing(Server(scripted_file, *flags, home=home, **options))
