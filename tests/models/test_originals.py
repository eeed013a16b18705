"""Old files and unconverted originals, from a mock of the hub."""

from kcpp.models import find_original, resolve
from tests.models.helpers import refusal, stored_files
from tests.otherarch.checkpoints import write_checkpoint
from tests.otherarch.old_files import old_llama, random_llama_tensors


def test_an_old_file_is_fetched_and_converted(hub, tmp_path):
    old = old_llama(random_llama_tensors()).write(tmp_path / "old.bin", "Q4_0").read_bytes()
    hub.publish("Owner/M-GGML", {"m.ggmlv3.q4_0.bin": old, "pytorch_model.bin": b"PK\3\4" + bytes(1000)})
    model = resolve("hf:Owner/M-GGML/m.ggmlv3.q4_0.bin")
    assert (model.name, model.path.read_bytes()[:5]) == ("m.ggmlv3.q4_0", b"GGUF\3")
    assert "is not a GGUF file" in refusal("hf:Owner/M-GGML/pytorch_model.bin")


def test_an_original_is_not_converted_and_is_fetched_again_if_it_was_deleted(hub, tmp_path):
    hub.publish("Owner/M", {path.name: path.read_bytes() for path in write_checkpoint(tmp_path / "model").iterdir()})
    original = find_original("hf:Owner/M:F16", lambda _: None)
    assert (original.usual_type, original.is_gguf) == ("F16", False)
    assert not [name for name in stored_files(original.path.parents[2]) if name.endswith(".gguf")]

    resolve("hf:Owner/M")
    (original.path / "model.safetensors").unlink()
    assert (find_original(f"{hub.url}/Owner/M", lambda _: None).path / "model.safetensors").exists()
