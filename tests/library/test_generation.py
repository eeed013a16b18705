import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import numpy as np
import pytest
from openai.types import Completion
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from pydantic import BaseModel

import kcpp


def test_a_completion_from_text_or_tokens(scripted):
    reply = scripted.complete("[[Héllo there.]]")
    assert (reply.text, reply.finish_reason) == ("Héllo there.", "stop")
    assert scripted.detokenize(reply.tokens) == reply.text
    tokens = scripted.tokenize("[[Héllo there.]]", add_bos=True)
    for given in (tokens, tuple(tokens), np.array(tokens)):
        again = scripted.complete(given)
        assert (again.text, again.usage.prompt_tokens) == (reply.text, len(tokens))
    assert Completion.model_validate(reply.to_openai()).choices[0].text == reply.text


def test_a_stream_adds_up_to_the_reply(scripted):
    stream = scripted.stream_chat("[[<think>Hm.</think>Hello there.]]", logprobs=True)
    chunks, reply = list(stream), stream.reply()
    assert (reply.reasoning, reply.text) == ("Hm.", "Hello there.")
    assert "".join(chunk.text for chunk in chunks) == reply.text
    assert [token for chunk in chunks for token in chunk.tokens] == reply.tokens
    assert [chunk.finish_reason for chunk in chunks] == [None] * (len(chunks) - 1) + ["stop"]
    deltas = [ChatCompletionChunk.model_validate(chunk.to_openai()).choices[0].delta for chunk in chunks]
    assert "".join(delta.content or "" for delta in deltas) == reply.text
    assert ChatCompletion.model_validate(reply.to_openai()).choices[0].message.content == reply.text


def test_many_replies_come_in_order(scripted):
    assert [reply.text for reply in scripted.complete_many(["[[a]]", "[[b]]"], n=2)] == ["a", "a", "b", "b"]
    assert [reply.text for reply in scripted.chat_many(f"[[{n}]]" for n in range(20))] == list(map(str, range(20)))
    assert scripted.complete_many([]) == []


def test_threads_and_tasks_share_one_batch(scripted):
    order = []

    def ask(number):
        def note(tokens, logits):
            order.append(number)

        return {"logits_processors": [note], "max_tokens": 100}

    async def tasks():
        return await asyncio.gather(*(scripted.acomplete(f"task {n}", **ask(n)) for n in (2, 3)))

    with ThreadPoolExecutor(2) as threads:
        futures = [threads.submit(scripted.complete, f"thread {n}", **ask(n)) for n in (0, 1)]
        replies = [*asyncio.run(tasks()), *(future.result() for future in futures)]
    assert [len(reply.tokens) for reply in replies] == [100] * 4
    assert any(len(set(order[start : start + 12])) == 4 for start in range(len(order)))


def test_async_twins_give_the_same(scripted):
    async def main():
        streamed = "".join([chunk.text async for chunk in scripted.astream("[[one]]")])
        whole = await scripted.astream_chat("[[two]]").reply()
        many = [*await scripted.acomplete_many(["[[three]]"]), *await scripted.achat_many(["[[four]]"])]
        return [streamed, whole.text, *(reply.text for reply in many), (await scripted.achat("[[five]]")).text]

    assert asyncio.run(main()) == ["one", "two", "three", "four", "five"]


def test_settings_apply(scripted):
    reply = scripted.complete("[[one two three]]", stop=" three")
    assert (reply.text, reply.stop_string) == ("one two", " three")
    assert scripted.complete("[[one two]]", echo=True).text == "[[one two]]one two"
    banned = scripted.complete("[[a bad end]]", banned_strings=["bad"], max_tokens=20)
    assert "bad" not in banned.text
    assert banned.rewinds["bad"] >= 1
    (letter,) = scripted.tokenize("q")
    assert scripted.complete("x", logit_bias={letter: 100}, max_tokens=np.int64(3)).text == "qqq"
    first = scripted.complete("x", max_tokens=30, temperature=2)
    assert scripted.complete("x", max_tokens=30, temperature=2, seed=first.seed, top_k=None).text == first.text


def test_a_reply_ends_with_the_context_and_a_longer_prompt_raises(load_scripted):
    model = load_scripted(context_size=256)
    reply = model.complete("x" * 200)
    assert (reply.finish_reason, reply.usage.prompt_tokens + len(reply.tokens)) == ("length", 256)
    with pytest.raises(kcpp.ContextLengthError) as raised:
        model.complete("x" * 300)
    assert raised.value.tokens > 256 >= raised.value.limit
    assert model.complete("x" * 300, context_overflow="trim", max_tokens=4).usage.trimmed_tokens > 0


def test_a_function_is_a_tool(scripted):
    def weather(city: Literal["Paris", "Oslo"], days: int = 1) -> str:
        """Tells the weather."""

    call = json.dumps({"name": "weather", "arguments": {"city": "Oslo"}})
    reply = scripted.chat(f"[[<tool_call>\n{call}\n</tool_call>]]", tools=[weather])
    assert (reply.finish_reason, reply.tool_calls[0].parsed) == ("tool_calls", {"city": "Oslo"})
    result = {"role": "tool", "tool_call_id": reply.tool_calls[0].id, "content": "Sunny"}
    prompt = scripted.render_chat([{"role": "user", "content": "?"}, reply.message, result], tools=[weather])
    assert all(part in prompt for part in ("Tells the weather.", "Oslo", "Sunny"))


def test_structured_output(scripted):
    class Point(BaseModel):
        x: int

    assert scripted.chat('[[{"x": 3}]]', json_schema=Point).parsed == Point(x=3)
    assert scripted.complete('[[{"1": 2}]]', json_schema=dict[int, float]).parsed == {1: 2.0}
    assert scripted.chat('[[{"x": 3}]]', json_schema=Point.model_json_schema()).parsed == {"x": 3}
    with pytest.raises(kcpp.ReplyError):
        _ = scripted.chat('[[{"x": 3}]]', json_schema=Point, max_tokens=3).parsed


def test_a_template_for_one_call_or_for_all(load_scripted):
    template = "{% for each in messages %}<{{ each.content }}>{% endfor %}"
    assert load_scripted().render_chat("Hi", chat_template=template) == "<Hi>"
    model = load_scripted(chat_template=template)
    assert (model.render_chat("Hi"), model.chat_template) == ("<Hi>", template)
    assert model.tokenize_chat("Hi") == model.tokenize("<Hi>", add_bos=True)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda m: m.complete("x", temprature=1), TypeError, "Did you mean 'temperature'"),
        (lambda m: m.complete("x", max_tokens=1, max_length=2), TypeError, "the same setting"),
        (lambda m: m.chat("x", suffix="y"), TypeError, "not for this call"),
        (lambda m: m.tokenize("x", ad_bos=True), TypeError, "Did you mean 'add_bos'"),
        (lambda m: kcpp.load(m.path, contextsize=9), TypeError, "Did you mean 'context_size'"),
        (lambda m: kcpp.load(m.path, context_size="big"), kcpp.RequestError, "^context_size: "),
        (lambda m: kcpp.load(m.path.with_name("absent.gguf")), kcpp.ModelError, "absent.gguf"),
        (lambda m: kcpp.load(None), kcpp.RequestError, "^source: "),
        (lambda m: m.complete("x", max_tokens="many"), kcpp.RequestError, "^max_tokens: "),
        (lambda m: m.complete(b"x"), kcpp.RequestError, "^prompt: should be text or token ids"),
        (lambda m: m.complete(["a", "b"]), kcpp.RequestError, "^prompt: should be text or token ids"),
        (lambda m: m.complete([10**6]), kcpp.RequestError, "^prompt: "),
        (lambda m: m.complete_many("ab"), kcpp.RequestError, "^prompts: should be a list"),
        (lambda m: m.complete_many(["a"], n=0), kcpp.RequestError, "^n: "),
        (lambda m: m.chat([]), kcpp.RequestError, "^messages: "),
        (lambda m: m.chat("x", tool_choice="absent"), kcpp.RequestError, "^tool_choice: names 'absent'"),
        (lambda m: m.chat("x", images=["absent.png"]), kcpp.RequestError, "^images: cannot read absent.png"),
        (lambda m: m.complete("x", lora="absent"), kcpp.RequestError, "^lora: nothing with the name 'absent'"),
        (lambda m: m.complete("x", logits_processors=[1]), kcpp.RequestError, "^logits_processors: "),
        (lambda m: m.complete("[[!fail]]"), kcpp.EngineError, "."),
        (lambda m: m.token_bytes(-1), kcpp.RequestError, "^token: "),
        (lambda m: m.score(""), kcpp.RequestError, "^text: has no token to score"),
    ],
)
def test_bad_input_is_named_and_the_model_goes_on(scripted, call, error, words):
    with pytest.raises(error, match=words):
        call(scripted)
    assert scripted.complete("[[fine]]").text == "fine"


def test_a_prompt_may_fill_all_but_one_token_of_the_context(load_scripted):
    model = load_scripted(context_size=256)
    (token,) = model.tokenize("x")
    assert [len(model.complete([token] * length).tokens) for length in (245, 255)] == [11, 1]
    assert len(model.complete([token] * 126, max_context_length=128, max_tokens=50).tokens) == 2
    with pytest.raises(kcpp.ContextLengthError) as raised:
        model.complete([token] * 256)
    assert (raised.value.tokens, raised.value.limit) == (256, 255)


def test_an_iterator_serves_every_prompt(scripted):
    replies = scripted.complete_many(["[[ab]]", "[[cd]]"], stopping_criteria=iter([lambda *_: True]))
    assert [reply.text for reply in replies] == ["a", "c"]


@pytest.mark.parametrize(
    ("template", "words"), [("chat.jinja", "should be the Jinja itself"), ("{% if", "does not parse")]
)
def test_a_bad_template_is_named(load_scripted, template, words):
    with pytest.raises(kcpp.RequestError, match=f"^chat_template: {words}"):
        load_scripted().chat("x", chat_template=template)
    with pytest.raises(kcpp.RequestError, match=f"^chat_template: {words}"):
        load_scripted(chat_template=template).chat("x")


def test_a_vocabulary_alone_knows_what_the_file_says(real):
    facts = (
        "architecture",
        "quantization",
        "parameters",
        "layers",
        "embedding_size",
        "trained_context",
        "special_tokens",
    )
    with kcpp.load(real.path, vocabulary_only=True) as vocabulary:
        assert [getattr(vocabulary, fact) for fact in facts] == [getattr(real, fact) for fact in facts]
        with pytest.raises(kcpp.StateError, match="only its vocabulary"):
            vocabulary.load_state(real.stepper().save_state())
