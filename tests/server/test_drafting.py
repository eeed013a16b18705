"""What clients and the owner see of drafts."""

import openai
import pytest

from tests.support.scripted import scripted_model
from tests.support.servers import run_kcpp

STORY = "The ferry left at dawn, with eleven passengers, a goat, and more mail than the island had seen all year."


@pytest.fixture(scope="module")
def stepping_model(tmp_path_factory):
    """A step takes the same time whatever it holds, so drafts always pay."""
    return scripted_model(tmp_path_factory.mktemp("stepping"), microseconds_per_token=0, microseconds_per_step=5000)


def generate(server, **fields):
    body = {"prompt": f"[[{STORY}]]", "temperature": 0, "max_tokens": 200, **fields}
    return server.post("/v1/completions", body).json()


def test_responses_and_the_server_count_accepted_drafts(start_scripted_server, stepping_model):
    server = start_scripted_server(model=stepping_model)
    reply = generate(server)
    drafted, accepted = reply["timings"]["draft_n"], reply["timings"]["draft_n_accepted"]
    assert reply["choices"][0]["text"] == STORY
    assert len(STORY) / 2 < accepted <= drafted
    perf = server.get("/api/extra/perf").json()
    assert (perf["last_draft_success"], perf["last_draft_failed"]) == (accepted, drafted - accepted)
    assert f"kcpp_accepted_drafts_total {accepted}.0" in server.get("/metrics").text
    assert generate(server, cache_prompt=False)["timings"]["draft_n"] == 0

    client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="none")
    asked = {"model": "any", "messages": [{"role": "user", "content": "Go"}], "max_tokens": 80, "seed": 3}
    first = client.chat.completions.create(**asked, user="one")
    text = first.choices[0].message.content
    parts = [{"type": "text", "text": text[:40]}, {"type": "text", "text": text[40:]}]
    for user, content in (("two", text), ("three", parts)):
        again = client.chat.completions.create(**asked, user=user, prediction={"type": "content", "content": content})
        assert again.choices[0].message.content == text
        assert again.usage.completion_tokens_details.accepted_prediction_tokens > 50
    assert first.usage.completion_tokens_details.accepted_prediction_tokens < 30
    with pytest.raises(openai.BadRequestError, match="prediction"):
        client.chat.completions.create(**asked, prediction={"type": "content", "content": 7})


def test_flags_cap_drafts_or_turn_them_off(start_scripted_server, stepping_model):
    capped = generate(start_scripted_server("--draftamount", 1, model=stepping_model))
    assert len(STORY) / 4 < capped["timings"]["draft_n_accepted"] <= len(STORY) / 2
    assert generate(start_scripted_server("--nodraft", model=stepping_model))["timings"]["draft_n"] == 0


def test_a_draft_model_that_is_missing_is_named(scripted_file, tmp_path):
    result = run_kcpp("--model", scripted_file, "--draftmodel", tmp_path / "small.gguf", "--prompt", "Hi")
    assert result.returncode == 2
    assert "small.gguf" in result.stderr + result.stdout
