import os
from unittest import mock

import pytest

from tests.support.engines import opened
from tests.support.scripted import SCRIPTED_LIBRARY, scripted_model


@pytest.fixture(scope="session")
def scripted(tmp_path_factory):
    """The scripted model, in this process."""
    path = scripted_model(tmp_path_factory.mktemp("scripted"), microseconds_per_token=0)
    with mock.patch.dict(os.environ, KCPP_LIBRARY=str(SCRIPTED_LIBRARY)):
        opening = opened(path, context_size=16384, pool_size=16384)
    with opening as model:
        yield model
