import pytest

from bench.options import parse_options


def test_a_peer_is_split_like_a_shell_command_and_can_be_the_baseline():
    peer = "other='/my tools/serve' -m {model} --port={port}"
    options = parse_options(["--peer", peer, "--servers", "kcpp,other", "--baseline", "other"])
    assert [server.name for server in options.servers] == ["kcpp", "other"]
    assert options.servers[1].command == ("/my tools/serve", "-m", "{model}", "--port={port}")
    assert options.baseline == "other"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--workloads", "short,nope"], "no workload 'nope'"),
        (["--servers", "nope"], "no server 'nope'"),
        (["--peer", "other=serve"], "{port}"),
        (["--peer", "kcpp=serve {port}"], "same name"),
        (["--servers", "kcpp", "--baseline", "llama-server"], "baseline must be"),
        (["--rounds", "0"], "at least 1"),
    ],
)
def test_a_bad_option_is_named(arguments, message, capsys):
    with pytest.raises(SystemExit):
        parse_options(arguments)
    assert message in capsys.readouterr().err
