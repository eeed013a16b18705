"""Which projector a model gets when none is named."""

import pytest

from kcpp.models import find_projector, resolve
from kcpp.models._projector_names import projector_for
from tests.models.helpers import fake_gguf
from tests.support.tiny_projectors import projector_of_width

GEMMA = "gemma-3-12b-it-Q4_K_M.gguf"


@pytest.mark.parametrize(
    ("model", "others", "expected"),
    [
        (GEMMA, ["mmproj-model-f16.gguf", "gemma-3-12b-it-UD-IQ2_XXS.gguf"], 0),
        (GEMMA, ["mmproj-F16.gguf", "mmproj-BF16.gguf", "mmproj-F32.gguf", "._mmproj-F16.gguf"], 0),
        (GEMMA, ["mmproj-F16.gguf", "Mistral-7B-Q8_0.gguf"], None),
        (GEMMA, ["mmproj-gemma-3-1b-f16.gguf", "mmproj-gemma-3-4b-it-f16.gguf"], None),
        (GEMMA, ["mmproj-F16.gguf", "gemma-3-12b-it.mmproj-Q8_0.GGUF"], 1),
        ("Gemma_3_12B_it_story.i1-Q6_K-00001-of-00002.gguf", [GEMMA, "mmproj-gemma-3-12b-it-f16.gguf"], 1),
        ("S-Q8_0.gguf", ["mmproj-S-F16.gguf", "mmproj-S-Q8_0.gguf"], 1),
        (GEMMA, ["mmproj-F16.gguf.part"], None),
    ],
)
def test_the_names_decide(model, others, expected):
    assert projector_for(model, [model, *others]) == (None if expected is None else others[expected])


def found(source):
    return find_projector(str(source), resolve(str(source)).path, lambda _progress: None)


def test_a_doubtful_or_broken_one_beside_the_model_is_left_with_a_note(tmp_path):
    (model := tmp_path / GEMMA).write_bytes(fake_gguf(size=1000))
    projector = projector_of_width(tmp_path / "mmproj-F16.gguf", 64)
    assert found(model).path == projector
    (tmp_path / "other.gguf").touch()
    assert (found(model).path, "--mmproj uses it" in found(model).note) == (None, True)
    (tmp_path / "mmproj-gemma-3-12b-it.gguf").write_bytes(projector.read_bytes()[:20000])
    assert (found(model).path, "is incomplete" in found(model).note) == (None, True)


def test_a_repositorys_projector_is_fetched_once(hub, tmp_path):
    projector = projector_of_width(tmp_path / "projector.gguf", 64).read_bytes()
    names = ("mmproj-vision-f32.gguf", "mmproj-vision-f16.gguf")
    hub.publish("Owner/M", {"M-Q8_0.gguf": fake_gguf(size=1000), **dict.fromkeys(names, projector)})
    for source in ("hf:Owner/M", f"{hub.url}/Owner/M/blob/main/M-Q8_0.gguf"):
        assert found(source).path.read_bytes() == projector
    assert hub.downloaded() == ["M-Q8_0.gguf", "mmproj-vision-f16.gguf"]
