"""The slow trials of a release. A missing tool is a failure, so that a pass means that every trial ran."""

import os
import shutil
from pathlib import Path

import pytest

from tests.support.binaries import ROOT, make


@pytest.fixture(scope="session")
def binary():
    if given := os.environ.get("KCPP_BINARY"):
        return Path(given).resolve()
    make("binary")
    return ROOT / "dist/kcpp"


@pytest.fixture(scope="session")
def env(tmp_path_factory):
    return {"KCPP_HOME": str(tmp_path_factory.mktemp("trials"))}


@pytest.fixture
def tool():
    def tool(name, package):
        return shutil.which(name) or pytest.fail(f"This trial needs {name}: apt install {package}", pytrace=False)

    return tool
