"""The form, the remembered settings, config files and the command line."""

import json
import shlex
import stat

import pytest

from kcpp._paths import data_folder
from kcpp.cli.flags import FLAGS, UsageError, parse_arguments
from kcpp.cli.given import Given
from kcpp.launcher import form
from kcpp.launcher.command import arguments_for, command_line, secrets_in
from kcpp.launcher.remembered import Remembered
from kcpp.launcher.setup import Setup, checked, read_settings

TYPED = {
    "contextsize": "4096",
    "gpulayers": "all",
    "tensor_split": "3, 1.5",
    "usevulkan": "all",
    "lora": "a b.gguf; c.gguf",
    "quantkv": "q8_0",
    "debugmode": "-1",
    "gendefaults": '{"stop": ["it\'s"]}',
    "onready": "-x y",
    "ropeconfig": "0.5 20000",
}


def reopened(source="/a.gguf"):
    setup = Setup(Remembered.load()[0])
    setup.choose(source)
    return setup


def filled_in():
    setup = reopened()
    for key, text in TYPED.items():
        setup.set(key, form.SETTINGS[key].value_of(text))
    setup.set("nodraft", True)
    return setup


def test_every_flag_that_bears_on_serving_is_on_one_tab():
    shown = [each.key for settings in form.tabs().values() for each in settings]
    others = {key for key, each in FLAGS.items() if each.flag.group in ("instead of serving", "other machines")}
    assert sorted(shown) == sorted(
        FLAGS.keys() - others - {"model", "config", "exportconfig", "exporttemplate", "showgui", "skiplauncher"}
    )
    titles = [form.SETTINGS[key].title for key in shown]
    assert len(set(titles)) == len(titles)


def test_every_default_and_every_choice_is_accepted_as_the_form_gives_it():
    for key, setting in form.SETTINGS.items():
        if setting.control != "switch" and (value := setting.value_of(setting.text_of(setting.default))) is not None:
            assert checked(key, value) is None, key
        for choice in filter(None, setting.choices):
            assert checked(key, choice) in (None, choice), key


def test_search_takes_titles_other_spellings_and_help():
    assert form.search("Context size")[0].key == "contextsize"
    assert form.search("-ngl")[0].key == "gpulayers"
    assert "nocertify" in [each.key for each in form.search("other server's certificate")]
    assert form.search("(no such thing") == []
    assert [each.key for each in form.named_in("Too big. --contextsize 512 would fit, or --model.")] == ["contextsize"]


def test_the_command_line_means_the_same_as_the_form():
    values = filled_in().values
    assert (values["gpulayers"], values["lora"], values["usevulkan"]) == (999, ["a b.gguf", "c.gguf"], [])
    typed = Given(parse_arguments(shlex.split(command_line(values))[1:])).validated()
    assert {key: getattr(typed[FLAGS[key].owner], FLAGS[key].name) for key in values} == values


def test_a_password_is_in_no_command_line():
    values = {"password": "sesame"}
    assert "sesame" not in command_line(values) + str(arguments_for(values))
    assert secrets_in(values) == {"KCPP_PASSWORD": "sesame"}


@pytest.mark.parametrize(
    ("key", "text"), [("port", "70000"), ("threads", "many"), ("ropebase", "nan"), ("cachedir", "a\0")]
)
def test_a_bad_value_is_named_and_changes_nothing(key, text):
    setup = filled_in()
    before = setup.values
    with pytest.raises(UsageError, match=f"--{key}: "):
        setup.set(key, text)
    assert setup.values == before


def test_each_model_has_its_own_settings_and_all_share_the_servers():
    setup = reopened()
    setup.set("contextsize", "1024")
    setup.set("password", "sesame")
    setup.set("launch", False)
    setup.remember()
    assert reopened().values == {"model": ["/a.gguf"], "contextsize": 1024, "password": "sesame"}
    assert reopened("/b.gguf").values == {"model": ["/b.gguf"], "password": "sesame"}
    assert stat.S_IMODE((data_folder() / "launcher.json").stat().st_mode) == 0o600


def test_flags_from_the_command_line_are_not_remembered():
    setup = reopened()
    setup.start_with({"model": ["/b.gguf"], "port": "7000", "threads": "3", "showgui": True})
    assert setup.values["threads"] == 3
    setup.choose("/c.gguf")
    assert setup.values == {"model": ["/c.gguf"], "port": 7000, "launch": True}
    setup.remember()
    assert "port" not in reopened("/b.gguf").values


@pytest.mark.parametrize(
    "text", ["{", "[]", '{"format": "x"}', '{"format": 1, "models": {"a": 3}}', '{"format": 1, "recent": 1}']
)
def test_a_file_that_is_damaged_is_set_aside(text):
    (data_folder() / "launcher.json").write_text(text)
    remembered, note = Remembered.load()
    remembered.save()
    assert (remembered, "launcher.unread.json" in note) == (Remembered(), True)
    assert (data_folder() / "launcher.unread.json").read_text() == text
    (data_folder() / "launcher.json").write_text("damaged again")
    assert "launcher.unread-2.json" in Remembered.load()[1]
    assert (data_folder() / "launcher.unread.json").read_text() == text


@pytest.mark.parametrize(("written", "scale"), [("150.0", 150), ('"big"', 0), ("null", 0), ("[]", 0)])
def test_an_odd_look_costs_no_other_setting(written, scale):
    text = f'{{"format": 1, "recent": ["a"], "scale": {written}, "appearance": {written}}}'
    (data_folder() / "launcher.json").write_text(text)
    assert Remembered.load() == (Remembered(recent=["a"], scale=scale), "")


def test_a_saved_file_gives_the_same_settings_back(tmp_path):
    saved = filled_in()
    saved.set("onready", None)
    loaded = reopened("/other.gguf")
    loaded.load(*read_settings(str(saved.save(str(tmp_path / "mine")))))
    assert (loaded.values, loaded.notes) == (saved.values, [])


def test_loading_says_what_it_left_out_and_never_takes_a_command(tmp_path):
    stored = {"model_param": "/k.gguf", "contextsize": 2048, "threads": "x", "sdmodel": "/sd", "onready": "echo"}
    (path := tmp_path / "kobold.kcpps").write_text(json.dumps(stored))
    setup = reopened("/k.gguf")
    setup.set("nodraft", True)
    setup.load(*read_settings(str(path)))
    assert setup.values == {"model": ["/k.gguf"], "contextsize": 2048, "launch": True}
    assert all(word in " ".join(setup.notes) for word in ("--threads", "--sdmodel", "onready"))


def test_a_loaded_file_opens_the_server_for_this_run_only(tmp_path):
    (path := tmp_path / "open.kcpps").write_text('{"host": "0.0.0.0", "port": 5001, "launch": false}')
    setup = reopened()
    setup.set("port", "7000")
    setup.load(*read_settings(str(path)))
    setup.remember()
    assert setup.values == {"model": ["/a.gguf"], "host": "0.0.0.0", "launch": True}
    assert reopened().values == {"model": ["/a.gguf"], "port": 7000, "launch": True}


def test_two_windows_keep_each_others_changes():
    first, second = (Setup(Remembered.load()[0]) for _ in range(2))
    for setup, source in ((first, "hf:a/first"), (second, "hf:a/second")):
        setup.choose(source)
        setup.set("contextsize", 512)
    first.set("port", 5003)
    for setup in (first, second, first):
        setup.remember()
    stored = Remembered.load()[0]
    assert (list(stored.models), stored.shared["port"]) == (["hf:a/first", "hf:a/second"], 5003)
    second.reset()
    second.remember()
    assert list(Remembered.load()[0].models) == ["hf:a/first"]
