"""Models named hf:OWNER/REPO, from a mock of the hub."""

import pytest

import otherarch
from kcpp.models import resolve
from kcpp.models._hub import fetch_projector
from kcpp.models._hub_source import HubSource
from tests.models.helpers import MEGABYTE, cancel_halfway, fake_gguf, heavy_imports, refusal, stored_files
from tests.otherarch.checkpoints import write_checkpoint

NAMES = [
    "M-BF16.gguf",
    "M-f16.gguf",
    "M-Q4_K_M.gguf",
    "M-Q6_K.gguf",
    "M-Q6_K-00001-of-00002.gguf",
    "M-Q6_K-00002-of-00002.gguf",
    "M-Q6_K_L.gguf",
    "mmproj-M-f16.gguf",
    "Q8_0/M-Q8_0-00001-of-00002.gguf",
    "Q8_0/M-Q8_0-00002-of-00002.gguf",
]
GGUFS = {name: fake_gguf(name, size=1000) for name in NAMES}
LARGE = {"large.gguf": fake_gguf()}


def checkpoint_files(folder, **options):
    return {path.name: path.read_bytes() for path in write_checkpoint(folder, **options).iterdir()}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("hf:Owner/M", ["M-Q4_K_M.gguf"]),
        (" hf://Owner/M/ ", ["M-Q4_K_M.gguf"]),
        ("hf:Owner/M:F16", ["M-f16.gguf"]),
        ("hf:Owner/M:q6_k", ["M-Q6_K.gguf"]),
        ("hf:Owner/M:Q8_0", NAMES[-2:]),
        ("hf:Owner/M/M-BF16.gguf", ["M-BF16.gguf"]),
        ("hf:Owner/M/Q8_0/M-Q8_0-00002-of-00002.gguf", NAMES[-2:]),
        ("hf:Owner/M/*q4_k_m*", ["M-Q4_K_M.gguf"]),
        ("hf:Owner/M/*-f16.gguf", ["M-f16.gguf"]),
        ("hf:Owner/M/mmproj*", ["mmproj-M-f16.gguf"]),
        ("hf:Owner/M/M-Q8*.gguf", NAMES[-2:]),
        ("{hub}/Owner/M", ["M-Q4_K_M.gguf"]),
        ("{hub}/Owner/M/blob/main/M-BF16.gguf", ["M-BF16.gguf"]),
        ("{hub}/Owner/M/resolve/main/M-BF16.gguf?download=true", ["M-BF16.gguf"]),
    ],
)
def test_choosing_a_gguf(hub, source, expected):
    hub.publish("Owner/M", GGUFS)
    model = resolve(source.format(hub=hub.url))
    names = [name.rpartition("/")[2] for name in expected]
    assert hub.downloaded() == names
    assert model.name == names[0].removesuffix(".gguf")
    assert [model.path.with_name(name).read_bytes() for name in names] == [GGUFS[name] for name in expected]


@pytest.mark.parametrize(
    ("names", "suffix", "message"),
    [
        (NAMES, ":Q2_K", "has no Q2_K file. Write hf:Owner/M/FILE with one of: M-BF16.gguf, "),
        (NAMES, "/other.gguf", "has no GGUF file other.gguf"),
        (NAMES, "/*Q2*", "has no GGUF file like *Q2*"),
        (NAMES, "/*Q6*", "has several GGUF files like *Q6*. Write hf:Owner/M/FILE with one of: M-Q6_K.gguf, M-Q6_K_L"),
        (NAMES[:-1], ":Q8_0", "lacks Q8_0/M-Q8_0-00002-of-00002.gguf"),
        (["1B-Q4_0.gguf", "3B-Q4_0.gguf"], "", "has several models that fit"),
        (["pytorch_model.bin"], "", "holds no GGUF or safetensors model"),
        (["model.safetensors"], ":Q4_K_M", "holds safetensors, which cannot be converted to Q4_K_M"),
    ],
)
def test_nothing_fits(hub, names, suffix, message):
    hub.publish("Owner/M", dict.fromkeys(names, b"GGUF"))
    assert refusal(f"hf:Owner/M{suffix}").startswith(f"hf:Owner/M {message}")
    assert hub.downloaded() == []


@pytest.mark.parametrize("source", ["hf:", "hf:M", "hf:../M", "hf:Owner/M:", "hf:Owner/M N"])
def test_malformed_name(hub, source):
    assert "Write hf:OWNER/REPO" in refusal(source)
    assert hub.requests == []


def test_fetched_model_needs_no_request_under_any_spelling(hub):
    hub.publish("Owner/M", GGUFS)
    model = resolve("hf:Owner/M")
    hub.requests.clear()
    assert resolve("hf:owner/m:q4_k_m") == resolve("hf:Owner/M/M-Q4_K_M.gguf") == model
    assert not heavy_imports("hf:Owner/M")
    assert hub.requests == []


@pytest.mark.parametrize("lists_commits", [True, False], ids=["hub", "mirror that has only the branch"])
def test_new_commit_adds_files_and_leaves_fetched_ones(hub, lists_commits):
    hub.lists_commits = lists_commits
    hub.publish("Owner/M", {"M-Q8_0.gguf": fake_gguf(1)})
    old = resolve("hf:Owner/M:Q8_0")
    hub.publish("Owner/M", {"M-Q8_0.gguf": fake_gguf(2), "M-Q4_0.gguf": fake_gguf(3)})
    assert resolve("hf:Owner/M:Q4_0").path.read_bytes() == fake_gguf(3)
    assert resolve("hf:Owner/M:Q8_0") == old
    old.path.unlink()
    assert resolve("hf:Owner/M:Q8_0").path.read_bytes() == fake_gguf(2)


def test_a_projector_is_fetched_from_a_branch_that_has_moved_on(hub):
    hub.lists_commits = False
    hub.publish("Owner/M", files := {"M-Q8_0.gguf": fake_gguf(1), "mmproj-F16.gguf": fake_gguf(2)})
    resolve("hf:Owner/M")
    hub.publish("Owner/M", files | {"mmproj-F16.gguf": fake_gguf(3)})
    assert fetch_projector(HubSource.parse("hf:Owner/M"), lambda _: None).read_bytes() == fake_gguf(3)


def test_damaged_listing_costs_no_download(hub, store):
    hub.publish("Owner/M", LARGE)
    model = resolve("hf:Owner/M")
    [listing] = store.rglob("listing-*.json")
    listing.write_text("{")
    assert resolve("hf:Owner/M") == model
    assert hub.downloaded() == ["large.gguf"]


def test_resumes_across_a_commit_that_left_the_file_alone(hub):
    hub.validator = None
    hub.publish("Owner/M", LARGE)
    cancel_halfway("hf:Owner/M")
    hub.publish("Owner/M", LARGE | {"README.md": b"new"})
    assert resolve("hf:Owner/M").path.read_bytes() == LARGE["large.gguf"]
    assert hub.requests[-1].headers["Range"] == f"bytes={MEGABYTE // 2}-"


def test_file_replaced_during_a_pause_starts_again(hub):
    hub.publish("Owner/M", LARGE)
    cancel_halfway("hf:Owner/M")
    hub.publish("Owner/M", {"large.gguf": fake_gguf(1)})
    assert resolve("hf:Owner/M").path.read_bytes() == fake_gguf(1)


def test_checksum_covers_the_resumed_half(hub, store):
    hub.publish("Owner/M", LARGE)
    cancel_halfway("hf:Owner/M")
    [partial] = store.rglob("*.part")
    partial.write_bytes(fake_gguf(1, size=partial.stat().st_size))
    assert "large.gguf does not match its checksum" in refusal("hf:Owner/M")
    assert resolve("hf:Owner/M").path.read_bytes() == LARGE["large.gguf"]


def test_token_goes_to_the_hub_and_no_further(hub, server, monkeypatch):
    hub.publish("Owner/M", LARGE)
    hub.token, hub.redirect_files_to, server.files = "right", server.url, hub.files
    message = refusal("hf:Owner/M")
    assert message.startswith("Cannot download hf:Owner/M: the server answered 401")
    assert "HF_TOKEN" in message

    monkeypatch.setenv("HF_TOKEN", "right")
    assert resolve("hf:Owner/M").path.read_bytes() == LARGE["large.gguf"]
    assert [request.headers["Authorization"] for request in server.requests] == [None]


def test_address_of_another_branch(hub):
    hub.token, hub.files["/Owner/M/resolve/v2/a.gguf"] = "test-token", fake_gguf()
    assert resolve(f"{hub.url}/Owner/M/blob/v2/a.gguf").path.read_bytes() == fake_gguf()


def test_unknown_repository(hub):
    assert "hf:Owner/M: the server answered 404 Not Found. Check the name." in refusal("hf:Owner/M")


def test_sign_in_page_in_place_of_the_hub(hub):
    hub.files["/api/models/Owner/M"] = b"<html>Welcome to the hotel's network</html>"
    assert "did not answer with a list of files" in refusal("hf:Owner/M")


def test_safetensors_are_fetched_and_converted(hub, tmp_path):
    files = checkpoint_files(tmp_path / "Tiny", shards=2)
    hub.publish("Owner/Tiny", files | dict.fromkeys(["consolidated.safetensors", "onnx/model.safetensors"], b"other"))
    reports = []
    model = resolve("hf:Owner/Tiny", reports.append)
    assert model.name == "Tiny-Q8_0"
    assert model.path.read_bytes() == resolve(str(tmp_path / "Tiny")).path.read_bytes()
    assert sorted(hub.downloaded()) == sorted(files)

    downloads = [report for report in reports if report.action == "Downloading"]
    done = [report.done for report in downloads]
    assert done == sorted(done)
    assert {(report.name, report.total) for report in downloads} == {("Tiny", done[-1])}
    assert reports[-1].action == "Converting"


def test_fetched_safetensors_convert_again_without_the_network(hub, tmp_path, store, monkeypatch):
    hub.publish("Owner/Tiny", checkpoint_files(tmp_path / "Tiny"))
    first = resolve("hf:Owner/Tiny")
    hub.requests.clear()
    assert resolve("hf:Owner/Tiny:f16").name == "Tiny-F16"
    assert resolve("hf:owner/tiny").path == first.path
    with monkeypatch.context() as patch:
        patch.setattr(otherarch, "VERSION", otherarch.VERSION + 1)
        assert resolve("hf:Owner/Tiny").path != first.path

    next(store.rglob("model.safetensors")).unlink()  # to free the space
    assert not heavy_imports("hf:Owner/Tiny:F16")
    assert hub.requests == []


def test_other_architecture_is_refused_before_its_weights_are_fetched(hub, tmp_path, store):
    hub.publish("Owner/Other", checkpoint_files(tmp_path / "Other", architectures=["PhiForCausalLM"]))
    assert refusal("hf:Owner/Other").startswith("Cannot convert hf:Owner/Other: its architecture is PhiForCausalLM")
    assert "model.safetensors" not in hub.downloaded() + stored_files(store)
