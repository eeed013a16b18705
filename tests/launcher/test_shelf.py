"""Which models the launcher offers, and in what order."""

import json
import os
import shutil

import pytest

from kcpp._errors import ModelError
from kcpp.launcher.catalogue import Fit, Room, best_first, catalogue
from kcpp.launcher.finding import find_models
from kcpp.launcher.shelf import HERE, RECENT, TO_DOWNLOAD, local_file, shelf, source_from
from kcpp.models import resolve
from kcpp.models._hub_source import HubSource
from tests.models.helpers import MEGABYTE, cancel_halfway, fake_gguf, refusal
from tests.support.real_models import small_model_folder

GB = 10**9


def put(path, data=b"GGUF1234"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data if isinstance(data, bytes) else json.dumps(data).encode())
    return path


def test_other_programs_models_are_found_in_place(home):
    studio = put(home / ".lmstudio/models/owner/repo/Chat-Q4_K_M.gguf")
    put(home / ".lmstudio/settings.json", {"downloadsFolder": str(home / "moved")})
    first = put(home / "moved/Big-00001-of-00002.gguf")
    put(home / "moved/Big-00002-of-00002.gguf")
    (home / "moved/circle").symlink_to(home / "moved")
    snapshot = home / ".cache/huggingface/hub/models--owner--Hub/snapshots/abc"
    snapshot.mkdir(parents=True)
    (snapshot / "Hub-Q8_0.gguf").symlink_to(put(snapshot.parents[1] / "blobs/0123"))
    layers = [
        {"mediaType": f"application/vnd.ollama.image.{kind}", "digest": f"sha256:{kind}"}
        for kind in ("template", "model")
    ]
    put(home / ".ollama/models/manifests/registry.ollama.ai/library/llama/3b", {"layers": layers})
    blob = put(home / ".ollama/models/blobs/sha256-model")

    assert [(each.name, each.source, each.size, each.owner) for each in find_models()] == [
        ("Big", str(first), 16, "LM Studio"),
        ("Chat-Q4_K_M", str(studio), 8, "LM Studio"),
        ("Hub-Q8_0", str(snapshot / "Hub-Q8_0.gguf"), 8, "Hugging Face"),
        ("llama:3b", str(blob), 8, "Ollama"),
    ]


def test_safetensors_in_hugging_faces_cache_are_offered_if_they_convert(home):
    snapshots = home / ".cache/huggingface/hub"
    for name, changes in {"Good": {}, "Odd": {"architectures": ["OddForCausalLM"], "model_type": "odd"}}.items():
        folder = snapshots / f"models--owner--{name}/snapshots/abc"
        shutil.copytree(small_model_folder(), folder, copy_function=os.symlink)
        settings = json.loads((folder / "config.json").read_text())
        (folder / "config.json").unlink()
        put(folder / "config.json", settings | changes)
    assert [each.name for each in find_models()] == ["Good"]


def test_what_is_no_model_for_a_chat_is_passed_over(home):
    for name in ("mmproj-F16.gguf", "nomic-embed-text.gguf", "half.gguf.part", "._Chat.gguf"):
        put(home / ".lmstudio/models" / name)
    (home / ".lmstudio/models/gone.gguf").symlink_to(home / "nowhere")
    put(home / ".lmstudio/settings.json", b"\xff{")
    for name, manifest in {
        "a": b"{",
        "b": [],
        "c": {"layers": [3]},
        "d": {"layers": None},
        "e": {"layers": []},
    }.items():
        put(home / ".ollama/models/manifests/host/library/model" / name, manifest)
    assert find_models() == []


def test_a_download_is_offered_by_its_name_once_it_is_whole_and_no_server_is_asked(hub):
    hub.publish("Owner/Repo", {"Tiny-Q4_0.gguf": fake_gguf(), "Tiny-Q8_0.gguf": fake_gguf(1)})
    path = resolve("hf:Owner/Repo:Q4_0").path
    cancel_halfway("hf:Owner/Repo:Q8_0")
    hub.requests.clear()
    assert [(each.source, each.path) for each in find_models()] == [("hf:Owner/Repo/Tiny-Q4_0.gguf", path)]
    assert [local_file(f"hf:Owner/{name}") for name in ("Repo:Q4_0", "Repo:Q8_0", "Other")] == [path, None, None]
    assert hub.requests == []


def test_a_download_that_would_not_fit_on_the_disk_is_refused_before_it_starts(hub, monkeypatch):
    hub.publish("Owner/Repo", {"Tiny.gguf": fake_gguf(size=4 * MEGABYTE)})
    hub.files["/Tiny.gguf"] = fake_gguf(size=4 * MEGABYTE)
    usage = shutil.disk_usage(".")
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=3 * MEGABYTE))
        assert "needs 4 MB more" in refusal("hf:Owner/Repo")
        assert hub.downloaded() == []
        assert "3 MB are free" in refusal(f"{hub.url}/Tiny.gguf")
    cancel_halfway("hf:Owner/Repo")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=3 * MEGABYTE))
    assert resolve("hf:Owner/Repo").path.stat().st_size == 4 * MEGABYTE  # only the rest needs room


def test_each_model_is_on_the_shelf_once(home):
    used, other = (put(home / f".lmstudio/models/{name}.gguf") for name in ("used", "other"))
    choices = shelf([str(home / "deleted.gguf"), str(used)], find_models(), Room(8 * GB))
    assert [(each.section, each.source) for each in choices[:2]] == [(RECENT, str(used)), (HERE, str(other))]
    assert [each.section for each in choices[2:]] == [TO_DOWNLOAD] * len(catalogue())


def test_every_entry_names_a_file_and_where_that_was_published():
    for entry in catalogue():
        source = HubSource.parse(entry.model)
        assert entry.quantization in (source.file or source.quant)
        assert entry.listed_in.startswith(("github.com/", "huggingface.co/"))


@pytest.mark.parametrize(
    ("room", "best"),
    [
        (Room(3 * GB), "SmolLM2 360M"),
        (Room(7 * GB), "Qwen3.5 4B"),
        (Room(12 * GB), "LFM2.5 8B-A1B"),
        (Room(4 * GB, 8 * GB), "Gemma 4 12B"),
        (Room(60 * GB), "Qwen3.6 35B-A3B"),
    ],
)
def test_the_catalogue_leads_with_the_largest_that_runs_well(room, best):
    ordered = best_first(catalogue(), room)
    fits = [entry.fit(room) for entry in ordered]
    assert (ordered[0].name, fits[0], fits) == (best, Fit.WELL, sorted(fits))


@pytest.mark.parametrize(
    ("typed", "source"),
    [
        (" Owner/Model-GGUF\n", "hf:Owner/Model-GGUF"),
        ("hf.co/Owner/Model:Q4_0", "hf:Owner/Model:Q4_0"),
        ("https://huggingface.co/Owner/Model/tree/main", "hf:Owner/Model"),
        ("https://huggingface.co/Owner/Model/", "hf:Owner/Model"),
        ("https://huggingface.co/Owner/Model/resolve/main/a.gguf?download=true", "hf:Owner/Model/a.gguf"),
        ("http://127.0.0.1/a.gguf", "http://127.0.0.1/a.gguf"),
    ],
)
def test_a_pasted_name_is_understood(typed, source):
    assert source_from(typed) == source


def test_a_pasted_path_may_be_in_quotes_and_nonsense_is_explained(home):
    assert source_from(f'"{put(home / "a b.gguf")}"') == str(home / "a b.gguf")
    assert source_from(put(home / "é 100%.gguf").as_uri()) == str(home / "é 100%.gguf")
    for typed in ("", "llama", "/no/such.gguf", "a\0b"):
        with pytest.raises(ModelError, match="OWNER/MODEL"):
            source_from(typed)
