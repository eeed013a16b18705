from urllib.parse import urlsplit

from bench.prose import Writer
from bench.results import Reply
from bench.serving import CLIENTS, TURNS, Crowd, serve_crowd
from tests.support.scripted import scripted_model


def test_overtaking_counts_the_later_requests_that_were_served_first():
    def reply(sent, served):
        counts = {"first_chunk_length": 1, "prompt_tokens": 1, "completion_tokens": 1}
        return Reply(sent_at=sent, first_text_at=served, last_text_at=served + 1, text="a", **counts)

    assert Crowd([reply(0, 1), reply(1, 2), reply(2, 3)]).most_overtaken == 0
    unfair = Crowd([reply(0, 1), reply(1, 9), reply(2, 3), reply(3, 4), reply(4, 10)])
    assert (unfair.most_overtaken, unfair.seconds) == (2, 11)


def test_a_server_with_default_flags_serves_the_whole_crowd(start_scripted_server, tmp_path):
    server = start_scripted_server(model=scripted_model(tmp_path, microseconds_per_token=50))
    crowd = serve_crowd(urlsplit(server.url).port, Writer("test"))
    assert (crowd.failures, len(crowd.replies)) == ([], CLIENTS * TURNS)
