import pytest

from kcpp._errors import RequestError
from kcpp.engine.bans import Ban, cliches, read_ban_file

LINES = "# A comment\n[OOC]\n\n  déjà\xa0vu  \n#hashtag\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_phrase_on_each_line_however_it_was_saved(tmp_path, encoding, newline):
    (tmp_path / "bans.txt").write_text(LINES, encoding=encoding, newline=newline)
    assert read_ban_file(tmp_path / "bans.txt") == ["[OOC]", "déjà vu", "#hashtag"]


def test_a_first_phrase_in_brackets_is_no_json(tmp_path):
    (tmp_path / "bans.txt").write_text("[OOC]\nmore")
    assert read_ban_file(tmp_path / "bans.txt") == ["[OOC]", "more"]


@pytest.mark.parametrize("name", ["bans.JSON", "bans.txt"])
def test_json_under_any_name(tmp_path, name):
    (tmp_path / name).write_text('[\n " a", {"pattern": "b+", "keep": 0.5}]', encoding="utf-8-sig")
    assert read_ban_file(tmp_path / name) == [" a", Ban(pattern="b+", keep=0.5)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'["a",\n"b",]', "not valid JSON: .* line 2"),
        (b'{"bans": []}', "should be a list"),
        (b'["a", 5]', "entry 2 should be a string"),
        (b'[{"phrase": "a", "pattern": "b"}]', "entry 1: should have either"),
        (b"fine\nd\xe9j\xe0", "line 2 is not UTF-8"),
        ("no mark".encode("utf-16-le"), "save it as UTF-8"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, content, cause):
    (tmp_path / "bans.txt").write_bytes(content)
    with pytest.raises(RequestError, match=f"bans.txt: .*{cause}"):
        read_ban_file(tmp_path / "bans.txt")


def test_the_shipped_list_has_whole_phrases_and_no_repeats():
    assert len({ban.phrase.casefold() for ban in cliches()}) == len(cliches()) > 100
    assert all(ban.whole_word for ban in cliches())
