import random
import subprocess
import sys

import pytest

from kcpp._errors import ModelError
from kcpp.models import resolve

MEGABYTE = 1 << 20


class CancelError(OSError):
    """An OSError, as a closed terminal raises, so that it could be taken for a fault of the disk."""


def fake_gguf(seed=0, size=MEGABYTE):
    return b"GGUF" + random.Random(seed).randbytes(size - 4)


def refusal(source):
    with pytest.raises(ModelError) as caught:
        resolve(str(source))
    assert "\n" not in str(caught.value)
    return str(caught.value)


def cancel_halfway(source, action="Downloading", error=CancelError):
    def on_progress(progress):
        if progress.action == action and progress.total and progress.done >= progress.total / 2:
            raise error

    with pytest.raises(error):
        resolve(str(source), on_progress)


def start_resolving(source, on_progress="None"):
    """In another process, which prints the path at the end. `on_progress` is an expression of the Progress `p`."""
    script = f"import sys, kcpp.models as m; print(m.resolve(sys.argv[1], lambda p: {on_progress}).path)"
    command = [sys.executable, "-u", "-c", script, source]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def heavy_imports(source):
    script = "import sys, kcpp.models; kcpp.models.resolve(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script, source], text=True).split()
    return {"numpy", "gguf", "huggingface_hub", "requests", "filelock"} & set(modules)


def stored_files(store):
    return sorted(path.name for path in store.rglob("*") if path.is_file() and path.name != ".lock")
