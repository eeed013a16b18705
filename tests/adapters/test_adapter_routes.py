"""Adapters through the server. The scripted model babbles differently for each set of them."""

import contextlib
import shutil

import pytest

from kcpp._errors import RequestError
from kcpp.server.adapters import AdapterFlags
from tests.support.adapters import control_vector_file, lora_file
from tests.support.clients import anthropic_client, ollama_client, openai_client
from tests.support.servers import Server, events_of, run_kcpp, wait_until

GREEDY = {"temperature": 0, "max_length": 12}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The admin's folder, with a LoRA beside it."""
    root = tmp_path_factory.mktemp("adapters")
    (root / "allowed").mkdir()
    for name in ("pirate", "poet", "outside", "allowed/late", "allowed/fleeting"):
        lora_file(root / f"{name}.gguf")
    lora_file(root / "allowed/foreign.gguf", "llama")
    control_vector_file(root / "calm.gguf", {1: [1.0]})
    shutil.copy(root / "poet.gguf", root / "allowed/copy.gguf")
    (root / "allowed/page.gguf").write_text("<!doctype html>")
    return root


@pytest.fixture(scope="module")
def server(scripted_file, folder):
    flags = ("--lora", folder / "pirate.gguf", folder / "poet.gguf", "--loramult", 0.5, 0)
    flags += ("--control-vector-scaled", f"{folder}/calm.gguf:-2", "--control-vector-layer-range", 2, 4)
    with contextlib.closing(Server(scripted_file, *flags, "--admin", "--admindir", folder / "allowed")) as started:
        yield started


def said(server, **fields):
    return server.generate("Once upon a time", **GREEDY, **fields)["text"]


def admin(server, action, **body):
    return server.post(f"/api/admin/{action}_adapter", body)


def test_a_request_gets_the_flags_adapters_unless_it_names_others(server):
    listed = server.get("/api/extra/adapters").json()
    assert [(each["id"], each["name"], each["path"], each["scale"], each["layers"]) for each in listed] == [
        (0, "pirate", "pirate.gguf", 0.5, None),
        (1, "poet", "poet.gguf", 0, None),
        (2, "calm", "calm.gguf", -2, [2, 4]),
    ]
    assert server.get("/lora-adapters").json() == listed[:2]
    spelled_out = {
        "lora": [{"id": 0, "scale": 0.5}],
        "control_vectors": [{"name": "calm", "scale": -2, "layers": [2, 4]}],
    }
    assert said(server) == said(server, **spelled_out)
    others = [
        {"lora": []},
        {"lora": ["pirate"]},
        {"lora": ["poet"]},
        {"lora": ["poet", "pirate"]},
        {"control_vectors": []},
    ]
    others += [{"control_vectors": [{"id": 2, "scale": -2, "layers": [2, 3]}]}]
    assert len({said(server, **fields) for fields in [{}, *others]}) == 7


def test_every_dialect_takes_them(server):
    messages, openai = [{"role": "user", "content": "Hi"}], openai_client(server)

    def replies(fields):
        extra = {"model": "any", "extra_body": fields | GREEDY}
        return [
            openai.chat.completions.create(messages=messages, **extra).choices[0].message.content,
            openai.responses.create(input="Hi", **extra).output_text,
            anthropic_client(server).messages.create(messages=messages, max_tokens=12, **extra).content[0].text,
            ollama_client(server).chat("any", messages, options=fields | GREEDY).message.content,
            server.post("/v1/completions", {"prompt": "Hi"} | fields | GREEDY).json()["choices"][0]["text"],
        ]

    usual, poetic = replies({}), replies({"lora": [{"name": "poet"}]})
    assert len({each.strip() for each in poetic[:4]}) == 1
    assert all(map(str.__ne__, usual, poetic))


def test_the_cache_goes_by_content_not_by_name(server):
    def reused(*names):
        body = {"prompt": "A tale of the sea. " * 5, "max_tokens": 1, "lora": names}
        return server.post("/v1/completions", body).json()["usage"]["prompt_tokens_details"]["cached_tokens"]

    assert admin(server, "load", filename="copy.gguf", scale=0).ok
    assert max(reused("poet"), reused("pirate", "poet")) <= 1  # the first token, from another test
    assert reused("copy") > 90
    assert admin(server, "unload", name="copy").ok


def test_scales_can_be_set_for_all_as_in_llama_server(server):
    poetic, usual = said(server, lora=["poet"]), said(server)
    assert server.post("/lora-adapters", [{"id": 1, "scale": 1}]).json()["success"]
    assert [each["scale"] for each in server.get("/api/extra/adapters").json()] == [0, 1, -2]
    assert said(server) == poetic
    assert server.post("/api/extra/adapters", {"lora": [{"name": "pirate", "scale": 0.5}]}).ok
    assert said(server) == usual


def test_a_running_reply_keeps_an_unloaded_adapter_and_lets_others_have_turns(server):
    assert admin(server, "load", filename="late.gguf", name="new", scale=0).ok
    body = {"prompt": "Once", "lora": ["new"], "temperature": 0, "max_length": 8000}
    expected = server.generate(**body | {"max_length": 250})["text"]
    with server.post("/api/extra/generate/stream", body, stream=True) as reply:
        events = events_of(reply)
        text = next(events)["token"]
        assert admin(server, "unload", name="new").ok
        assert said(server)
        assert server.get("/api/extra/perf").json()["idle"] == 0
        while len(text) < 250:
            text += next(events)["token"]
    assert text[:250] == expected
    assert "These are: pirate (id 0), poet (id 1)" in server.post("/api/v1/generate", body).text


def test_they_come_back_after_a_crash_unless_an_added_file_is_gone(server, folder):
    assert admin(server, "load", filename="late.gguf").ok
    expected = said(server)
    assert admin(server, "load", filename="fleeting.gguf").ok
    assert said(server) != expected
    (folder / "allowed/fleeting.gguf").unlink()
    server.post("/api/v1/generate", {"prompt": "[[!abort]]"})
    assert said(server) == expected
    wait_until(lambda: "fleeting is no longer loaded" in server.output())
    assert admin(server, "unload", name="late").ok


def test_only_the_admins_folder_can_be_loaded_from(server, folder, scripted_server):
    assert {"copy.gguf", "late.gguf"} <= set(listed := server.get("/api/admin/list_adapters").json())
    assert "page.gguf" not in listed
    for name in ("../outside.gguf", str(folder / "outside.gguf")):
        assert "is not among the names" in admin(server, "load", filename=name).text
        assert server.post("/api/v1/generate", {"prompt": "a", "lora": [{"path": name}]}).status_code == 400
    for body, cause in (
        ({"filename": "foreign.gguf"}, "foreign.gguf as a LoRA: it was made for another model"),
        ({"filename": "page.gguf"}, "page.gguf is a web page"),
        ({"filename": "late.gguf", "name": "poet"}, "poet is loaded already"),
    ):
        response = admin(server, "load", **body)
        assert (response.status_code, cause in response.text) == (400, True), response.text
    assert admin(scripted_server, "load", filename="late.gguf").status_code == 403


def test_flags_in_each_spelling(tmp_path):
    def named(**flags):
        return [(each.source, each.scale) for each in AdapterFlags.parse(flags).named()]

    assert named(lora=["a,b"], scales=0.5) == [("a", 0.5), ("b", 0.5)]
    assert named(lora_scaled=[r"C:\a:2,b:-1", "c", "3"]) == [(r"C:\a", 2), ("b", -1), ("c", 3)]
    assert named(lora=["a"], vectors=["v"], unapplied=True) == [("a", 0), ("v", 1)]
    assert named(lora=[with_comma := str(lora_file(tmp_path / "a,b.gguf"))]) == [(with_comma, 1)]
    for flags, cause in (
        ({"lora": ["a"], "scales": [1, 2]}, "has 2 scales"),
        ({"lora_scaled": ["a"]}, "needs a scale"),
        ({"layers": [4, 2]}, "a first and a last"),
    ):
        with pytest.raises(RequestError, match=cause):
            named(**flags)


def test_a_wrong_file_at_launch_is_one_line(scripted_file, folder):
    for flag, path, cause in (
        ("--lora", folder / "calm.gguf", "is a control vector, not a LoRA adapter. Give it to --control-vector"),
        ("--lora", folder / "allowed/foreign.gguf", "made for another model"),
    ):
        result = run_kcpp(scripted_file, flag, path, "--prompt", "a")
        assert result.returncode != 0
        (line,) = result.stderr.splitlines()
        assert str(path) in line
        assert cause in line
