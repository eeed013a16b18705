"""The cache as a user meets it. The scripted model reads a byte in 2 ms, so a story is worth moving."""

import random
import string
import time

import pytest

from kcpp.engine.values import MemoryKind
from tests.support.scripted import scripted_model
from tests.support.servers import run_kcpp


def prose(length, seed):
    return "".join(random.Random(seed).choices(string.ascii_lowercase + "    ", k=length))


def counts(exact, approximate, read):
    """Two texts may start or end with the same letter."""
    return pytest.approx((exact, approximate, read), abs=3)


def story(entry, first=0, turns=12, seed=0):
    history = (prose(50, f"{seed} {first + turn}") for turn in range(turns))
    return "".join([prose(99, seed), prose(30, entry), *history])


def cache_counts(server, prompt, **fields):
    response = server.post("/v1/completions", {"prompt": prompt, "max_tokens": 2, **fields})
    assert response.status_code == 200, response.text
    cache = response.json()["cache"]
    assert sum(cache.values()) == response.json()["usage"]["prompt_tokens"]
    return cache["exact_tokens"], cache["approximate_tokens"], cache["read_tokens"]


def test_a_response_counts_what_was_reused_exactly_and_approximately(scripted_server):
    cache_counts(scripted_server, story("first", seed=1))
    assert cache_counts(scripted_server, story("second", first=3, seed=1)) == counts(100, 450, 180)
    assert cache_counts(scripted_server, story("second", first=3, seed=1), exact_cache=True) == (130, 0, 600)


@pytest.mark.parametrize("field", ["cache_key", "prompt_cache_key", "user"])
def test_another_key_gets_only_exact_text(scripted_server, field):
    cache_counts(scripted_server, story("first", seed=field), **{field: field})
    assert cache_counts(scripted_server, story("second", seed=field), **{field: 7})[1] == 0


def test_idle_time_refreshes_spliced_text(start_scripted_server):
    server = start_scripted_server()
    cache_counts(server, story("first", turns=8))
    assert cache_counts(server, story("second", turns=8))[1] > 0
    # Any request would begin the quiet again, so the wait grows until one has been long enough.
    for seconds in (5, 10, 20):
        time.sleep(seconds)
        if (found := cache_counts(server, story("second", turns=8)))[1] == 0:
            break
    assert found == (529, 0, 1)


@pytest.mark.parametrize(("flag", "expected"), [("--noshift", counts(100, 0, 630)), ("--nofastforward", (0, 0, 730))])
def test_reuse_can_be_limited(start_scripted_server, flag, expected):
    server = start_scripted_server(flag)
    cache_counts(server, story("first"))
    assert cache_counts(server, story("second", first=2)) == expected


def test_smartcontext_halves_a_full_prompt(start_scripted_server, tmp_path):
    server = start_scripted_server("--smartcontext", "-c", 800, model=scripted_model(tmp_path, MemoryKind.RECURRENT))
    assert sum(cache_counts(server, story("first"))) < 400
    assert cache_counts(server, story("first", first=1))[2] <= 58


def test_a_reply_goes_on_past_a_full_context(scripted_server):
    body = {"prompt": prose(40, 3), "max_tokens": 200, "max_context_length": 64, "n_keep": 10}
    answer = scripted_server.post("/v1/completions", body).json()
    assert answer["usage"]["completion_tokens"] == 200
    assert answer["trimmed"]["tokens"] >= 241 - 65


def test_a_story_resumes_after_a_restart_until_the_cache_is_cleared(start_scripted_server, tmp_path):
    flags = ("--cachedir", tmp_path / "é cache")
    first = start_scripted_server(*flags)
    assert str(flags[1]) in first.output()
    cache_counts(first, story("first"))
    assert "0 conversations" in run_kcpp(*flags, "--showcache").stdout
    assert first.stop() == 0
    assert "1 conversation," in run_kcpp(*flags, "--showcache").stdout

    second = start_scripted_server(*flags)
    assert cache_counts(second, story("first", turns=13)) == (730, 0, 50)
    (flags[1] / "mine.txt").write_text("stays")
    assert "Removed 1 conversation," in run_kcpp(*flags, "--clearcache").stdout
    assert [path.name for path in flags[1].iterdir()] == ["mine.txt"]


def test_a_story_resumes_after_a_swap(start_scripted_server, tmp_path):
    server = start_scripted_server("--admin", "--admindir", tmp_path)
    cache_counts(server, story("first"))
    for name in ("unload_model", "initial_model"):
        assert server.post("/api/admin/reload_config", {"filename": name, "wait": True}).ok
    assert cache_counts(server, story("first")) == (729, 0, 1)


def test_without_the_disk_cache_nothing_is_written(start_scripted_server, tmp_path):
    server = start_scripted_server("--cachedir", tmp_path, "--nodiskcache")
    assert "no disk" in server.output()
    cache_counts(server, story("first"))
    server.stop()
    assert not list(tmp_path.iterdir())


def test_a_folder_that_cannot_be_made_is_named_and_survived(start_scripted_server, tmp_path):
    (tmp_path / "file").touch()
    server = start_scripted_server("--cachedir", tmp_path / "file" / "cache")
    assert "cannot be written to" in server.output()
    cache_counts(server, story("first"))
    assert server.stop() == 0


def test_numbered_states(start_scripted_server, tmp_path):
    server = start_scripted_server("--admin", "--admindir", tmp_path, "--smartcache", 3, "--nodiskcache")

    def admin(action, **body):
        return server.post(f"/api/admin/{action}_state", body)

    assert "no conversation" in admin("save").text
    cache_counts(server, story("first"))
    saved = admin("save", slot=2).json()
    assert (saved["success"], saved["new_tokens"]) == (True, 731)
    cache_counts(server, "Something else")
    checked = admin("check").json()
    assert checked["old_states"] == [{"tokens": 0, "size": 0}] * 2 + [{"tokens": 731, "size": saved["new_state_size"]}]
    assert checked["new_tokens"] == 16
    assert admin("load", slot=2).json() == {"success": True, "new_tokens": 731}
    assert admin("check").json()["new_tokens"] == 731
    for refused, cause in [(admin("load", slot=1), "no saved state"), (admin("save", slot=3), "below 3")]:
        assert (refused.status_code, refused.json()["success"]) == (400, False)
        assert cause in refused.text
    assert admin("clear").json() == {"success": True}
    assert admin("check").json()["old_states"][2]["tokens"] == 0
