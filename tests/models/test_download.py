"""Models given by URL, from servers good and bad."""

import json
import os

import pytest

from kcpp.models import Progress, resolve
from tests.models.helpers import (
    MEGABYTE,
    CancelError,
    cancel_halfway,
    fake_gguf,
    heavy_imports,
    refusal,
    start_resolving,
    stored_files,
)
from tests.models.mock_server import MockServer

DATA = fake_gguf()
HALF = MEGABYTE // 2
SAY_WHEN_HALF = f"p.done == {HALF} and print('half')"


@pytest.fixture
def url(server):
    server.files["/files/my model.gguf"] = DATA
    return f"{server.url}/files/my%20model.gguf?download=true"


def ranges(server):
    return [request.headers["Range"] for request in server.requests]


def test_downloads_once(server, url, store):
    reports = []
    model = resolve(url, reports.append)
    assert (model.name, model.path.read_bytes()) == ("my model", DATA)
    assert reports[-1] == Progress("Downloading", "my model", MEGABYTE, MEGABYTE)
    assert len(reports) > 4
    assert stored_files(store) == ["my model.gguf"]
    assert resolve(url) == model
    assert not heavy_imports(url)
    assert len(server.requests) == 1
    assert server.requests[0].headers["Authorization"] is None


def test_unknown_size(server, url):
    server.sends_length, reports = False, []
    assert resolve(url, reports.append).path.read_bytes() == DATA
    assert (reports[-1].done, reports[-1].total) == (MEGABYTE, None)


@pytest.mark.parametrize("validator", ["ETag", "Last-Modified"])
def test_cut_connections_resume_for_as_long_as_they_get_further(server, url, validator):
    server.validator, server.cuts = validator, [MEGABYTE // 8] * 6
    assert resolve(url).path.read_bytes() == DATA
    assert server.bytes_sent == MEGABYTE


@pytest.mark.parametrize("error", [CancelError, KeyboardInterrupt])
def test_cancelled_download_resumes(server, url, error):
    cancel_halfway(url, error=error)
    assert resolve(url).path.read_bytes() == DATA
    assert ranges(server) == [None, f"bytes={HALF}-"]


def test_download_cancelled_at_its_last_byte_needs_no_request(server, url):
    def cancel(progress):
        if progress.done == MEGABYTE:
            raise CancelError

    with pytest.raises(CancelError):
        resolve(url, cancel)
    assert resolve(url).path.read_bytes() == DATA
    assert len(server.requests) == 1


def test_killed_process_resumes(server, url):
    server.hold_after = HALF
    with start_resolving(url, SAY_WHEN_HALF) as process:
        assert process.stdout.readline() == "half\n"
        process.kill()
    assert resolve(url).path.read_bytes() == DATA
    assert ranges(server) == [None, f"bytes={HALF}-"]


def test_two_processes_share_one_download(server, url):
    server.hold_after = HALF
    with start_resolving(url, SAY_WHEN_HALF) as process:
        assert process.stdout.readline() == "half\n"
        model = resolve(url, lambda _: server.released.set())
        assert process.stdout.readline().strip() == str(model.path)
    assert model.path.read_bytes() == DATA
    assert len(server.requests) == 1


def test_server_that_ignores_range(server, url):
    server.honours_range, server.cuts = False, [HALF]
    assert resolve(url).path.read_bytes() == DATA
    assert ranges(server) == [None, f"bytes={HALF}-"]


@pytest.mark.parametrize("size", [MEGABYTE, 1000])
@pytest.mark.parametrize("behaviour", [{}, {"honours_if_range": False}, {"validator": None}], ids=str)
def test_changed_file_is_never_joined_to_the_old_half(server, url, behaviour, size):
    vars(server).update(behaviour)
    cancel_halfway(url)
    changed = server.files["/files/my model.gguf"] = fake_gguf(seed=1, size=size)
    assert resolve(url).path.read_bytes() == changed


def test_half_in_another_format_is_not_trusted(server, url, store):
    cancel_halfway(url)
    [record] = store.rglob("*.resume")
    record.write_text(json.dumps(json.loads(record.read_text()) | {"format": 999}))
    assert resolve(url).path.read_bytes() == DATA
    assert ranges(server) == [None, None]


def test_split_model(server):
    parts = {f"/big-0000{number}-of-00002.gguf": fake_gguf(number) for number in (1, 2)}
    server.files |= parts
    path = resolve(f"{server.url}/big-00002-of-00002.gguf").path
    assert path.name == "big-00001-of-00002.gguf"
    assert {f"/{part.name}": part.read_bytes() for part in path.parent.glob("*.gguf")} == parts


def test_file_name_cannot_leave_the_store(server, store):
    server.files["/../../up"] = DATA
    path = resolve(f"{server.url}/..%2F..%2Fup").path
    assert path.resolve().parent.parent == store / "web"


def test_busy_server_is_tried_again(server, url):
    server.statuses = [503, 429]
    assert resolve(url).path.read_bytes() == DATA


@pytest.mark.parametrize(("status", "tries"), [(401, 1), (404, 1), (410, 1), (500, 3)])
def test_refusals_name_the_address_without_its_secrets(server, status, tries):
    server.statuses = [status] * 5
    message = refusal(server.url.replace("//", "//me:secret@") + "/a.gguf?key=secret")
    assert message.startswith(f"Cannot download {server.url}/a.gguf: the server answered {status}")
    assert "secret" not in message
    assert len(server.requests) == tries


def test_giving_up_keeps_what_arrived(server, url):
    server.cuts = [HALF, 0, 0]
    assert "the connection was cut" in refusal(url)
    assert resolve(url).path.read_bytes() == DATA
    assert server.bytes_sent == MEGABYTE


def test_server_that_is_down():
    with MockServer() as stopped:
        url = f"{stopped.url}/a.gguf"
    assert "the connection to the server failed. Check the network" in refusal(url)


@pytest.mark.parametrize("url", ["http://", "http://a..b/", "http://[oops/a.gguf", "http://127.0.0.1:port/a.gguf"])
def test_malformed_address(url):
    assert "address" in refusal(url)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "is empty"), (b"<html>", "is a web page"), (bytes(MEGABYTE), "is not a GGUF file")],
    ids=["empty", "page", "other"],
)
def test_what_is_no_model_is_not_kept(server, store, content, cause):
    server.files["/a.gguf"] = content
    if len(content) > HALF:
        server.cuts = [HALF]  # a second request would show that the first bytes were not checked
    assert refusal(f"{server.url}/a.gguf").startswith(f"{server.url}/a.gguf {cause}")
    assert stored_files(store) == []
    assert len(server.requests) == 1


@pytest.mark.parametrize("header", [{"Retry-After": "1"}, {"RateLimit": '"resolvers";r=0;t=1'}], ids=str)
def test_a_wait_that_the_server_asks_for_is_kept_and_shown(server, url, header):
    server.statuses, server.status_headers, reports = [429], header, []
    assert resolve(url, reports.append).path.read_bytes() == DATA
    assert any(each.action.startswith("Waiting") for each in reports)


def test_a_wait_of_hours_is_explained_at_once(server, url):
    server.statuses, server.status_headers = [429], {"Retry-After": "7200"}
    assert refusal(url).endswith("429 Too Many Requests. Try again in 120 minutes.")


def test_the_hubs_limit_and_its_own_words_are_passed_on(hub, monkeypatch, tmp_path):
    monkeypatch.setattr("kcpp.models._hub_api.get_token", lambda: None)
    hub.statuses = [429] * 3
    assert refusal("hf:a/b").endswith("a few minutes. Hugging Face allows more requests to those who set HF_TOKEN.")
    hub.statuses, hub.status_headers = [401], {"X-Error-Message": "Access to model a/b is restricted."}
    assert "401 Unauthorized (Access to model a/b is restricted). Check the name" in refusal("hf:a/b")


def test_a_stalled_download_goes_on_from_where_it_stood(hub, monkeypatch):
    monkeypatch.setenv("HF_HUB_DOWNLOAD_TIMEOUT", "1")
    hub.publish("a/b", {"b.gguf": DATA})
    hub.hold_after = HALF
    assert resolve("hf:a/b").path.read_bytes() == DATA
    assert ranges(hub)[-1] == f"bytes={HALF}-"


def test_a_half_that_lay_for_a_month_goes_with_the_next_download(server, url, store):
    for query, age in (("&old", 31), ("&recent", 29)):
        before = set(store.rglob("*.part"))
        cancel_halfway(url + query)
        (half,) = set(store.rglob("*.part")) - before
        os.utime(half, (0, half.stat().st_mtime - age * 86400))
    resolve(url)
    assert list(store.rglob("*.part")) == [half]
