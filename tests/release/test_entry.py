"""What the single file does with a file that is dropped on it."""

import pytest

from release.entry import run_dropped


@pytest.fixture
def calls(monkeypatch):
    made = []
    monkeypatch.setattr("kcpp.launcher.open_launcher", lambda _given, notes: made.extend(notes))
    monkeypatch.setattr("kcpp.cli.main", made.append)
    return made


@pytest.mark.parametrize(("text", "reason"), [("{", "is not valid JSON"), ('{"threads": "many"}', "threads")])
def test_the_launcher_says_what_is_wrong_with_a_dropped_config(tmp_path, calls, text, reason):
    (path := tmp_path / "mine.kcpps").write_text(text)
    assert run_dropped([str(path), "--launch", "--showgui"]) == 0
    assert [reason in note for note in calls] == [True]


def test_a_sound_one_is_run(tmp_path, calls):
    (path := tmp_path / "mine.kcpps").write_text('{"threads": 1}')
    run_dropped(arguments := [str(path), "--launch", "--showgui"])
    assert calls == [arguments]
