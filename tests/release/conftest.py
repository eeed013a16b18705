import os
from pathlib import Path

import pytest

from release.binary import WORK, build
from tests.support.binaries import PREFIX

# They take most of an hour on two cores. `make release-check` runs them.
collect_ignore = [] if os.environ.get("KCPP_RELEASE_CHECK") else ["trials"]


@pytest.fixture(scope="session")
def binary():
    """The single file, from the libraries that `make` has built. KCPP_BINARY names one to test in its place."""
    if given := os.environ.get("KCPP_BINARY"):
        return Path(given).resolve()
    build(PREFIX, WORK / "kcpp", level=1)
    return WORK / "kcpp"
