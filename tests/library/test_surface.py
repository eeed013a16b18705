import ast
import subprocess
import sys

from scripts import library_options
from tests.library.surface import PROMISED, surface


def test_no_public_name_or_signature_has_changed():
    assert set(PROMISED.read_text().splitlines()) - surface() == set()


def test_every_public_name_is_promised():
    assert surface() - set(PROMISED.read_text().splitlines()) == set(), "run `python -m tests.library.surface`"


def test_the_keywords_follow_the_settings():
    assert ast.dump(ast.parse(library_options.source())) == ast.dump(ast.parse(library_options.MODULE.read_text())), (
        "run `make docs`"
    )


def test_importing_loads_nothing_and_the_library_loads_no_server_or_window():
    def loaded(program):
        return set(
            subprocess.check_output([sys.executable, "-c", f"{program}; print(*sys.modules)"], text=True).split()
        )

    assert not {"numpy", "pydantic", "cffi", "kcpp._library"} & loaded("import sys, kcpp")
    everything = loaded("import sys, kcpp.compat; from kcpp import *")
    assert "kcpp._library.model" in everything
    assert not {"aiohttp", "tkinter", "PIL", "kcpp.server", "kcpp.cli", "kcpp.launcher"} & everything
