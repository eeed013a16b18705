import pytest

from kcpp.models import _http
from tests.models.mock_server import MockServer


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    """The models folder, empty. The user's own token and proxies stay out of these tests."""
    monkeypatch.setenv("KCPP_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("HF_TOKEN", "test-token")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(_http, "RETRY_DELAYS", (0.0, 0.0))
    return tmp_path / "home" / "models"


@pytest.fixture
def server():
    with MockServer() as mock:
        yield mock


@pytest.fixture
def hub(monkeypatch):
    with MockServer() as mock:
        monkeypatch.setenv("HF_ENDPOINT", mock.url)
        yield mock
