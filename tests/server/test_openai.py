"""Through the official client."""

from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from tests.support.servers import events_of


def client_of(server):
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key="none", max_retries=0)


@pytest.fixture
def client(scripted_server):
    with client_of(scripted_server) as client:
        yield client


def said(content):
    return [{"role": "user", "content": content}]


def test_models(client):
    assert [(model.id, model.owned_by) for model in client.models.list()] == [("koboldcpp/scripted", "koboldcpp")]


@pytest.mark.parametrize("prompt", ["[[Hello]]", ["[[Hello]]"], [256, *b"[[Hello]]"], [[256, *b"[[Hello]]"]]])
def test_a_completion_from_text_or_token_ids(client, prompt):
    completion = client.completions.create(model="any", prompt=prompt, max_tokens=-1)
    assert (completion.object, completion.model) == ("text_completion", "koboldcpp/scripted")
    assert (completion.choices[0].text, completion.choices[0].finish_reason) == ("Hello", "stop")
    usage = completion.usage
    assert (usage.prompt_tokens, usage.completion_tokens, usage.total_tokens) == (10, 6, 16)


def test_a_streamed_completion_ends_with_its_reason_then_usage_then_done(scripted_server):
    body = {"prompt": "[[one two]]", "stop": "two", "stream": True, "stream_options": {"include_usage": True}}
    *chunks, counts, done = events_of(scripted_server.post("/v1/completions", body))
    assert "".join(chunk["choices"][0]["text"] for chunk in chunks) == "one "
    assert [chunk["choices"][0]["finish_reason"] for chunk in chunks] == [None] * (len(chunks) - 1) + ["stop"]
    assert (counts["choices"], counts["usage"]["completion_tokens"], done) == ([], 7, "[DONE]")
    assert counts["timings"]["predicted_per_second"] > 0


def test_a_chat_and_its_next_turn_which_is_mostly_cached(client):
    messages = said([{"type": "text", "text": "A chat of its own."}, {"type": "text", "text": "[[Hello]]"}])
    first = client.chat.completions.create(model="any", messages=messages)
    assert (first.object, first.choices[0].message.content) == ("chat.completion", "Hello")
    second = client.chat.completions.create(
        model="any", messages=[*messages, first.choices[0].message, *said("[[Again]]")], max_completion_tokens=3
    )
    assert (second.choices[0].message.content, second.choices[0].finish_reason) == ("Aga", "length")
    assert second.usage.prompt_tokens_details.cached_tokens == first.usage.total_tokens - 1


def test_the_clients_own_accumulator_rebuilds_a_streamed_chat(client):
    with client.chat.completions.stream(model="any", messages=said(f"[[{'word ' * 30}]]")) as stream:
        choice = stream.get_final_completion().choices[0]
    assert (choice.message.role, choice.message.content, choice.finish_reason) == ("assistant", "word " * 30, "stop")


def test_a_final_assistant_message_is_continued(client):
    messages = [*said("[[Hello there]]"), {"role": "assistant", "content": "Hello"}]
    assert client.chat.completions.create(model="any", messages=messages).choices[0].message.content == " there"


def test_a_trimmed_prompt_is_reported(client):
    fields = {"max_context_length": 100}
    usage = client.completions.create(model="any", prompt="x" * 199, max_tokens=10, extra_body=fields).usage
    assert (usage.prompt_tokens, usage.trimmed_tokens) == (94, 106)


def test_errors_reach_the_client_with_their_cause(client):
    with pytest.raises(openai.BadRequestError) as refusal:
        client.chat.completions.create(model="any", messages=said("Hi"), top_p=2, stream=True)
    assert refusal.value.param == "top_p"
    with pytest.raises(openai.InternalServerError, match="asked for a failure"):
        client.chat.completions.create(model="any", messages=said("[[!fail]]"))
    with pytest.raises(openai.APIError, match="asked for a failure"):
        list(client.chat.completions.create(model="any", messages=said("[[!fail]]"), stream=True))


def test_many_more_clients_than_places_each_get_their_own_reply(client):
    def ask(number):
        chunks = client.completions.create(model="any", prompt=f"[[reply {number}]]", stream=True)
        return "".join(chunk.choices[0].text for chunk in chunks)

    with ThreadPoolExecutor(40) as pool:
        assert list(pool.map(ask, range(40))) == [f"reply {number}" for number in range(40)]


def test_eight_clients_stream_from_a_real_model_at_once(real_server):
    capitals = {
        "France": "Paris",
        "Japan": "Tokyo",
        "Italy": "Rome",
        "Germany": "Berlin",
        "Spain": "Madrid",
        "Egypt": "Cairo",
        "Russia": "Moscow",
        "Greece": "Athens",
    }

    def ask(country):
        question = said(f"What is the capital of {country}?")
        chunks = client.chat.completions.create(
            model="any", messages=question, temperature=0, max_tokens=12, stream=True
        )
        return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)

    with client_of(real_server) as client, ThreadPoolExecutor(8) as pool:
        for country, answer in zip(capitals, pool.map(ask, capitals), strict=True):
            assert [city for city in capitals.values() if city in answer] == [capitals[country]]
