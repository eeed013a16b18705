import pytest

from tests.launcher.screen import virtual_display
from tests.models.mock_server import MockServer


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Keeps the developer's own models out of these tests."""
    (folder := tmp_path / "Zoë's home").mkdir()
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("OLLAMA_MODELS", str(folder / ".ollama/models"))
    for name in ("HF_HOME", "HF_HUB_CACHE", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    return folder


@pytest.fixture
def hub(monkeypatch):
    with MockServer() as mock:
        monkeypatch.setenv("HF_ENDPOINT", mock.url)
        monkeypatch.setenv("HF_TOKEN", "test-token")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield mock


@pytest.fixture(scope="module")
def display():
    with virtual_display() as name:
        yield name
