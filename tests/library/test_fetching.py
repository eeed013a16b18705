import pytest

import kcpp
from kcpp.compat import Llama
from tests.models.mock_server import MockServer
from tests.support.tiny_models import tiny_model


@pytest.fixture
def hub(monkeypatch, tmp_path):
    monkeypatch.setenv("KCPP_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("HF_TOKEN", "test-token")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    with MockServer() as mock:
        monkeypatch.setenv("HF_ENDPOINT", mock.url)
        mock.publish(
            "Owner/M", {"M-Q4_K_M.gguf": b"another", "M-F32.gguf": tiny_model("experts", tmp_path).read_bytes()}
        )
        yield mock


def test_a_file_by_pattern_with_progress(hub):
    told = []
    with kcpp.load("hf:Owner/M/*f32.gguf", on_progress=told.append, threads=1) as model:
        assert len(model.complete("a", max_tokens=2).tokens) == 2
    assert hub.downloaded() == ["M-F32.gguf"]
    assert list(dict.fromkeys(each.stage for each in told)) == ["downloading", "loading"]


def test_from_pretrained(hub, tmp_path):
    llama = Llama.from_pretrained("Owner/M", "*F32.gguf", local_dir=tmp_path / "kept", n_threads=1, verbose=False)
    assert llama("a", max_tokens=2)["usage"]["completion_tokens"] == 2
    assert [str(each) for each in (tmp_path / "kept").rglob("*.gguf")] == [llama.model_path]
    with pytest.raises(ValueError, match="no GGUF file like"):
        Llama.from_pretrained("Owner/M", "*Q2*")
