import contextlib
import os
import signal

import pytest

from tests.support.real_models import small_model
from tests.support.scripted import scripted_model
from tests.support.servers import Server


def pytest_configure():
    """For pytest's workers, and the hundreds of programs that they start."""
    # Tests share the cores. A thread that spins while its partner has none makes a model many times slower.
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")
    # For PyTorch and NumPy. ggml names its own number of threads.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    # Containers often set this, and then every start compiles the package again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@pytest.fixture(autouse=True)
def _private_data_folder(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("KCPP_HOME", str(tmp_path_factory.mktemp("home")))


@pytest.fixture(autouse=True)
def _no_display(monkeypatch):
    """Or kcpp without a model would open its launcher on the developer's screen."""
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def hangups():
    """Sets what the next program inherits. The tests themselves may run under nohup."""
    before = signal.getsignal(signal.SIGHUP)
    yield lambda action: signal.signal(signal.SIGHUP, action)
    signal.signal(signal.SIGHUP, before)


@pytest.fixture(scope="session")
def scripted_file(tmp_path_factory):
    return scripted_model(tmp_path_factory.mktemp("scripted"))


@pytest.fixture(scope="session")
def scripted_server(scripted_file):
    with contextlib.closing(Server(scripted_file, "--parallelrequests", 8)) as server:
        yield server


@pytest.fixture(scope="session")
def instant_server(tmp_path_factory):
    """For long prompts and replies: its model takes no time."""
    model = scripted_model(tmp_path_factory.mktemp("instant"), microseconds_per_token=0)
    with contextlib.closing(Server(model, "--contextsize", 4096)) as server:
        yield server


@pytest.fixture(scope="session")
def real_server():
    """On one thread: where other work takes a core, several wait for each other and are many times slower."""
    with contextlib.closing(Server(small_model(), "--contextsize", 2048, "--threads", 1, scripted=False)) as server:
        yield server


@pytest.fixture
def start_scripted_server(scripted_file):
    """Starts a server of the test's own, with further flags or another scripted file."""
    with contextlib.ExitStack() as stack:
        yield lambda *flags, model=scripted_file: stack.enter_context(contextlib.closing(Server(model, *flags)))
