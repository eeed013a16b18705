"""How the command line and config files become flags. In this process, but for a few runs of the whole program."""

import codecs
import json
import stat

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kcpp._errors import KcppError
from kcpp._settings import Flag, marker_of
from kcpp.cli.config_file import read_config, write_config
from kcpp.cli.flags import DECLARED, FLAGS, SPELLINGS, ConflictError, UsageError, parse_arguments
from kcpp.cli.given import at_launch
from kcpp.cli.options import options_from
from kcpp.cli.unsupported_flags import UNSUPPORTED_FLAGS
from tests.models.mock_server import MockServer
from tests.support.servers import run_kcpp, wait_until

# What KoboldCpp stores for a user who chose a model and a context size, and nothing else.
UNTOUCHED_EXPORT = {
    "model": [],
    "model_param": "story.gguf",
    "port": 5001,
    "port_param": 5001,
    "host": "",
    "contextsize": 4096,
    "threads": 3,
    "blasthreads": None,
    "batchsize": 512,
    "gpulayers": -1,
    "usecuda": None,
    "usevulkan": None,
    "ropeconfig": [0.0, 10000.0],
    "lora": None,
    "loramult": 1.0,
    "moeexperts": -1,
    "overridekv": None,
    "moecpu": 0,
    "quantkv": 0,
    "splitmode": "layer",
    "maingpu": -1,
    "autofitpadding": 1024,
    "draftamount": 8,
    "mmproj": None,
    "visionmaxres": 1024,
    "embeddingsmaxctx": 4096,
    "multiuser": 10,
    "defaultgenamt": 1024,
    "benchmark": None,
    "prompt": "",
    "ssl": None,
    "password": None,
    "onready": "",
    "config": None,
    "debugmode": 0,
    "admindir": "",
    "chatcompletionsadapter": "AutoGuess",
    "sdmodel": "",
    "sdthreads": 3,
    "sdtiledvae": 768,
    "sdloramult": [1.0],
    "ttsmaxlen": 4096,
    "hordemaxctx": 0,
    "rpcmode": "disabled",
    "rpcport": 5551,
    "istemplate": False,
}


class Started:
    """The flags by their keys, and what the console would be told."""

    def __init__(self, *arguments):
        self.notes = []
        self.given = at_launch(parse_arguments([*map(str, arguments)]), self.notes.append)
        self.options = options_from(self.given, self.notes.append)

    def __getitem__(self, key):
        return getattr(self.options.flags[FLAGS[key].owner], FLAGS[key].name)

    def has(self, **values):
        assert {key: self[key] for key in values} == values


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(values, name="saved.kcpps"):
        (tmp_path / name).write_text(json.dumps({"model": "m.gguf", **values}))
        return name

    return write


def test_each_flag_is_declared_once():
    declared = [flag for group in DECLARED for field in group.model_fields.values() if (flag := marker_of(field, Flag))]
    names = [name for flag in (*declared, *UNSUPPORTED_FLAGS) for name in flag.names]
    assert sorted(names) == sorted(set(names))


@pytest.mark.parametrize(
    "line",
    [
        "m.gguf 5002 -t 2",
        "-t 2 m.gguf 5002",
        "m.gguf -t 2 5002",
        "--model m.gguf 5002 --threads=2",
        "5002 -m m.gguf -t2",
    ],
)
def test_the_model_and_the_port_need_no_flag(line):
    Started(*line.split()).has(model=["m.gguf"], port=5002, threads=2)


@pytest.mark.parametrize(
    ("line", "values"),
    [
        ("--contexts 512 --contbatch 3 --promptlimit 7", {"contextsize": 512, "parallelrequests": 3, "genlimit": 7}),
        ("-ngl --debugmode --threads -4", {"gpulayers": 1, "debugmode": 1, "threads": 0}),
        ("--noblas -ngl 30", {"gpulayers": 0}),
        ("-ngl 30 -fit", {"gpulayers": -1}),
        ("--autoswapmode", {"routermode": True}),
        ("--benchmark stdout", {"benchmark": ""}),
    ],
)
def test_aliases_prefixes_and_bare_flags(line, values):
    Started("m.gguf", *line.split()).has(**values)


@pytest.mark.parametrize(
    ("line", "kind", "words"),
    [
        ("--usecuda --usecpu", ConflictError, "--usecpu cannot be combined with --usecuda"),
        ("--cli --admin", ConflictError, "--admin cannot be combined with --cli"),
        ("other.gguf", UsageError, "the model is given already"),
        ("--lora a b --loramult 1 2 3", UsageError, "--loramult: has 3 scales"),
        ("--ropeconfig -1", UsageError, "--ropeconfig: should be greater"),
        ("--quantkv q9", UsageError, "--quantkv: should be 'f32'"),
        ("--admin --admindir gone", UsageError, "--admindir: gone is no folder"),
        ("--alloworigin example.com", UsageError, "--alloworigin: example.com should be like https://"),
        ("--allowhost example.com:80", UsageError, "--allowhost: example.com:80 should be a name alone"),
    ],
)
def test_refusals(line, kind, words):
    with pytest.raises(kind, match=words):
        Started("m.gguf", *line.split())


def test_further_models_must_be_parts_of_the_first():
    assert Started("-m", "m-00001-of-00002.gguf", "m-00002-of-00002.gguf").options.model == "m-00001-of-00002.gguf"
    with pytest.raises(UsageError, match="spaces in quotes"):
        Started("-m", "My", "Models/m.gguf")


def test_unsupported_flags_are_named_and_the_rest_holds():
    line = "m.gguf --usecublas normal 0 mmq -b 256 -fa --swapadding 9 "
    line += "--sdmodel x --sdquant --sdlora a b --rope 0 1e4 -c 99"
    started = Started(*line.split())
    started.has(contextsize=99, batchsize=256)
    assert [note.partition(": ")[2] for note in started.notes] == [
        "--swapadding.",
        "--sdmodel, --sdquant, --sdlora.",
    ]


def test_an_untouched_export_starts_on_loopback_without_a_note(config):
    started = Started(config(UNTOUCHED_EXPORT))
    started.has(model=["story.gguf"], contextsize=4096, threads=3, host="127.0.0.1", prompt=None, password="")
    assert started.notes == []


def test_what_is_typed_wins_however_it_is_spelled(config):
    name = config({"model_param": "old.gguf", "contextsize": 512, "threads": 3, "port_param": 6000, "usecpu": True})
    Started("--config", name).has(model=["old.gguf"], contextsize=512, port=6000, gpulayers=0)
    typed = Started("new.gguf", "--config", name, "-c", 1024, "--port=5001", "-ngl", 9)
    typed.has(model=["new.gguf"], contextsize=1024, threads=3, port=5001, gpulayers=9)
    assert Started(name, "--nomodel").options.model == ""


def test_legacy_keys(config):
    old = {"usecublas": ["lowvram", "rowsplit"], "blasbatchsize": 64, "flashattention": False, "useswa": True}
    old |= {"noblas": True, "promptlimit": 100, "sdgendefaults": '{"steps": 9, "top_k": 5}', "hordeconfig": ["n", 80]}
    started = Started(config(old | {"model": ["a.gguf"], "password": 1234}))
    started.has(model=["a.gguf"], gpulayers=0, genlimit=0, password="1234")
    started.has(batchsize=64, splitmode="row", lowvram=True, noflashattention=True)
    assert started.options.defaults.settings.top_k == 5
    assert started.given.values.items() >= {"noswa": False, "hordemodelname": "n", "hordegenlen": 80}.items()
    assert [note.partition(": ")[2] for note in started.notes] == [
        "steps.",
    ]
    Started(config({"routermode": False, "autoswapmode": True})).has(routermode=True)
    Started(config({"multiuser": False, "debugmode": True, "benchmark": False})).has(
        multiuser=0, debugmode=1, benchmark=None
    )


@pytest.mark.parametrize(
    ("mark", "encoding"), [(codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le"), (b"", "utf-16-be")]
)
def test_files_from_windows_editors(tmp_path, mark, encoding):
    (tmp_path / "STORY.KCPPS").write_bytes(mark + '{\r\n\t"model": "Märchen.gguf"\r\n}\r\n'.encode(encoding))
    Started(tmp_path / "STORY.KCPPS").has(model=["Märchen.gguf"])


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ('{"model": "Märchen.gguf"}'.encode("cp1252"), "Save it as UTF-8"),
        (rb'{"model": "C:\Models\m.gguf"}', r"line 1 column 14 .* write / or"),
        (b"", "bad.kcpps is not valid JSON"),
        (b"[]", "should be a JSON object"),
        (b"GGUF\3\0\0\0", "is no config file"),
        (b'{"model": "m", "contextsize": "big"}', "bad.kcpps: contextsize: should be a valid integer"),
        (rb'{"model": "m", "jinjatemplate": "a\u0000"}', "jinjatemplate: has a character that is not allowed"),
        (b'{"model": "m", "savedatafile": "~nobody-here/s"}', "savedatafile: .* is in no known home folder"),
        (b'{"model": "m", "lora-scaled": ["style.gguf"]}', "bad.kcpps: lora-scaled: .* needs a scale"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, data, words):
    (tmp_path / "bad.kcpps").write_bytes(data)
    with pytest.raises(UsageError, match=words):
        Started(tmp_path / "bad.kcpps")


def test_a_misspelt_key_gets_a_note_and_a_foreign_one_none(config):
    (note,) = Started(config({"contextsise": 512, "some_future_key": 1})).notes
    assert note.endswith("Did you mean contextsize?")


def test_relative_paths_start_here_and_else_beside_the_file(config, tmp_path):
    (tmp_path / "kit").mkdir()
    for name in ("kit/m.gguf", "kit/bans.txt", "bans.txt"):
        (tmp_path / name).write_text(name)
    started = Started(config({"banlist": "bans.txt"}, "kit/saved.kcpps"))
    assert (started.options.model, started.options.defaults.bans) == ("kit/m.gguf", ["bans.txt"])


def test_a_draft_model_and_scaled_adapters_are_found_beside_the_file_too(tmp_path):
    (tmp_path / "a.gguf").touch()
    (tmp_path / "a.kcpps").write_text('{"draftmodel": "a.gguf", "lora-scaled": ["a.gguf:0.5"]}')
    found = read_config(str(tmp_path / "a.kcpps"), print)
    assert found == {"draftmodel": f"{tmp_path}/a.gguf", "lora-scaled": [f"{tmp_path}/a.gguf:0.5"]}


def test_ignoremissing_leaves_out_each_missing_file(config):
    started = Started(config({"banlist": "gone.txt"}), "--ignoremissing")
    assert (started.options.model, started["banlist"], len(started.notes)) == ("", "", 2)


ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "x", "~x/y", "\0", "\ud800", "{}"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("a"), inner),
    max_leaves=3,
)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.dictionaries(st.sampled_from([*FLAGS, "model_param", "port_param", *SPELLINGS]), ANY_JSON, max_size=2))
def test_any_value_is_taken_or_explained(tmp_path_factory, values):
    path = tmp_path_factory.getbasetemp() / "any.kcpps"
    path.write_text(json.dumps({"model": "m.gguf", **values}))
    try:
        outcome = Started(path).options.flags
    except KcppError as error:
        outcome = str(error)
    assert outcome


def test_an_export_loads_back_the_same(tmp_path):
    line = "m.gguf 6000 -c 512 -t 3 --password é --usecuda 0 -b 64 --alloworigin null --gendefaults {} --onready ls"
    first = Started(*line.split())
    path = write_config(str(tmp_path / "out"), first.options.flags, first.given.values, is_template=False)
    again = Started(path)
    assert [key for key in FLAGS if again[key] != first[key]] == ["config", "onready"]
    assert (path.name, stat.S_IMODE(path.stat().st_mode), again.notes) == ("out.kcpps", 0o600, first.notes)
    assert json.loads(path.read_text()).items() >= {"model_param": "m.gguf", "batchsize": 64, "usecuda": ["0"]}.items()


def test_a_template_has_no_secrets_and_no_hardware(config, tmp_path):
    secrets = {"password": "secret", "adminpassword": "secret", "hordeconfig": ["name", 80, 1024, "secret", "secret"]}
    name = config(secrets | {"threads": 3, "gpulayers": 9, "usevulkan": [], "contextsize": 512})
    assert run_kcpp(name, "--exporttemplate", "shared").stdout == "Wrote shared.kcppt\n"
    assert "secret" not in (tmp_path / "shared.kcppt").read_text()
    started = Started("shared.kcppt")
    started.has(contextsize=512, threads=0, gpulayers=-1)
    assert started.notes == []


def test_a_config_by_url_brings_its_files_and_runs_no_command(start_scripted_server, scripted_file, tmp_path):
    with MockServer() as web:
        values = {"model": f"{web.url}/far.gguf", "banlist": f"{web.url}/bans.txt", "whispermodel": "w.bin"}
        values |= {"onready": f"touch {tmp_path}/from-file", "exportconfig": f"{tmp_path}/from-file"}
        values |= {"gendefaults": {"stop": ["e"]}, "gendefaultsoverwrite": True, "defaultgenamt": 2}
        web.files = {
            "/s.kcpps": json.dumps(values).encode(),
            "/bans.txt": b"xy",
            "/far.gguf": scripted_file.read_bytes(),
        }
        flags = ["--downloaddir", tmp_path / "fetched", "--onready", f"touch {tmp_path}/typed"]
        server = start_scripted_server(f"{web.url}/s.kcpps?download=true", *flags, model=None)
    assert server.generate("[[abcdef]]")["text"] == "ab"
    assert server.generate("[[abcdef]]", max_length=9, stop=["b"])["text"] == "abcd"
    assert not server.generate("[[xy]]")["text"].startswith("xy")
    wait_until((tmp_path / "typed").exists)
    assert (list(tmp_path.glob("from-file*")), len(list(tmp_path.glob("fetched/**/far.gguf")))) == ([], 1)
    assert server.output().count("--whispermodel") == 1
