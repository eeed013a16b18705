import contextlib

import psutil
import pytest

from tests.support.scripted import scripted_model
from tests.support.servers import Server
from tests.support.tiny_berts import bert_file
from tests.support.tiny_projectors import projector_of_width

MORE_BYTES = 768 << 20


class CappedServer(Server):
    """Each of its processes may take MORE_BYTES beyond what it has at the start. Only Linux can enforce that."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        root = psutil.Process(self.process.pid)
        self._tree = [root, *root.children(recursive=True)]
        for process in self._tree if psutil.LINUX else ():
            process.rlimit(psutil.RLIMIT_DATA, (process.memory_info().data + MORE_BYTES,) * 2)

    @contextlib.contextmanager
    def within(self, cpu_seconds):
        """Unlike the clock, this does not depend on what else the machine does. No process may end meanwhile."""
        before = self._cpu_seconds()
        yield
        assert self._cpu_seconds() - before < cpu_seconds

    def _cpu_seconds(self):
        return sum(sum(process.cpu_times()[:2]) for process in self._tree)


@pytest.fixture(scope="module")
def start_capped_server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("capped")
    scripted = scripted_model(folder, microseconds_per_token=0)
    projector_of_width(folder / "mmproj-scripted.gguf", 64)
    with contextlib.ExitStack() as stack:

        def start(*flags, model=scripted):
            server = CappedServer(model, "-c", 4096, "--threads", 1, *flags, scripted=model is scripted)
            return stack.enter_context(contextlib.closing(server))

        yield start


@pytest.fixture(scope="module")
def server(start_capped_server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("features")
    return start_capped_server("--embeddingsmodel", bert_file(folder))
