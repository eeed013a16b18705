"""Each way to install the package, into a new environment outside the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import kcpp
from tests.library.examples import PAGES, lay_out_files, run_examples
from tests.support.binaries import ROOT, chats, make, run, serves_the_whole_app, serving
from tests.support.real_models import small_model_folder


def wheel():
    make("wheel")
    return max((ROOT / "dist").glob("kcpp_llm-*.whl"), key=lambda file: file.stat().st_mtime)


@pytest.mark.parametrize("source", [wheel, lambda: ".", lambda: f"git+{ROOT.as_uri()}"], ids=["wheel", "path", "git"])
def test_clean_install(source, tmp_path, env):
    venv = tmp_path / "new environment"
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    # Not with the checkout's CMake and Ninja.
    path = os.pathsep.join(each for each in os.get_exec_path() if not Path(each).is_relative_to(ROOT))
    subprocess.run([venv / "bin/pip", "install", source()], cwd=ROOT, env={**os.environ, "PATH": path}, check=True)

    ask = "import kcpp; print(kcpp.__version__, kcpp.__file__, sep='\\n')"
    version, file = run(venv / "bin/python", "-c", ask, env=env, cwd=tmp_path).stdout.splitlines()
    assert (version, Path(file).is_relative_to(venv)) == (kcpp.__version__, True)
    libraries = list(Path(file).parent.glob("engine/_native/*.so"))
    assert str(ROOT) not in subprocess.check_output(["ldd", *libraries], text=True)
    with serving([venv / "bin/kcpp"], env, "--banlist", "cliches", model=small_model_folder()) as server:
        assert chats(server)
        assert serves_the_whole_app(server)
    assert Path(file).with_name("py.typed").is_file()
    assert Path(file).parent.joinpath("engine/_native/llama_h.pyi").is_file()
    lay_out_files(tmp_path)
    for page in PAGES:
        assert " Paris" in run_examples(page, venv / "bin/python", tmp_path, env).stdout
