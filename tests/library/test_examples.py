import os
import sys

import pytest

from tests.library.examples import PAGES, lay_out_files, run_examples


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    lay_out_files(made := tmp_path_factory.mktemp("examples"))
    return made


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run(page, folder):
    done = run_examples(page, sys.executable, folder, os.environ)
    assert " Paris" in done.stdout
    assert done.stderr == ""
