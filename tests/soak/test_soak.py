from tests.soak.clients import BABBLING
from tests.soak.soaking import Outcome, soak
from tests.soak.words import CacheFiles, word_of, words_in


def test_a_minute_of_32_clients(tmp_path):
    outcome = soak(tmp_path, 60, is_scripted=True)
    # The server's own bounded stores are still filling after a minute.
    assert [*outcome.problems, *outcome.growths(share=0.1, megabytes=15)] == []
    assert outcome.untried(is_scripted=True) == []


def test_two_words_in_one_cache_file_would_be_found(start_scripted_server, tmp_path):
    server = start_scripted_server("--cachedir", tmp_path)
    server.generate(f"{word_of(1)} {'and ' * 80} {word_of(2)}", max_length=1)
    server.stop()
    (tokens,) = CacheFiles(tmp_path).new_ones()
    assert words_in(bytes(each for each in tokens if each < 256).decode()) == {word_of(1), word_of(2)}


def test_another_word_among_the_cells_would_change_the_reply(scripted_server):
    replies = {scripted_server.generate(f"{word_of(n)} [[>It is]]", max_length=40, **BABBLING)["text"] for n in (1, 2)}
    assert len(replies) == 2


def test_growth_would_be_found():
    levels = {("server", "MB"): (100, 105), ("worker", "MB"): (100, 101), ("server", "open files"): (40, 45)}
    assert len(Outcome({}, [], levels).growths(share=0.02, megabytes=2)) == 2
