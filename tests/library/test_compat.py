import itertools
import pickle

import numpy as np
import pytest
from openai.types.chat import ChatCompletion

from kcpp.compat import Llama, LlamaDiskCache, LlamaGrammar, LogitsProcessorList, StoppingCriteriaList
from tests.library.examples import tiny_lora
from tests.support.real_models import small_model
from tests.support.tiny_berts import bert_file
from tests.support.tiny_models import tiny_model

FRANCE = "The capital of France is"
CHAT = [{"role": "user", "content": "Name a colour."}]


@pytest.fixture(scope="module")
def llama():
    opened = Llama(small_model(), n_threads=1, verbose=False)
    yield opened
    opened.close()


@pytest.fixture
def scripted_llama(load_scripted, scripted_file):
    return lambda **arguments: Llama(scripted_file, verbose=False, **arguments)


def text_of(result):
    return result["choices"][0]["text"]


def test_a_completion_whole_and_streamed(llama):
    result = llama(FRANCE, temperature=0, stop=["."])
    assert result.pop("id").startswith("cmpl-")
    assert isinstance(result.pop("created"), int)
    assert result == {
        "object": "text_completion",
        "model": llama.model_path,
        "choices": [{"text": " Paris", "index": 0, "logprobs": None, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 5, "completion_tokens": 2, "total_tokens": 7},
    }
    chunks = [chunk["choices"][0] for chunk in llama(FRANCE, temperature=0, stop=".", stream=True)]
    assert [(each["text"], each["finish_reason"]) for each in chunks] == [(" Paris", None), ("", "stop")]
    assert llama(FRANCE, logit_bias={llama.token_eos(): -100})["usage"]["completion_tokens"] == 16


def test_echoed_logprobs(llama):
    scores = llama(FRANCE, temperature=0, max_tokens=1, echo=True, logprobs=2)["choices"][0]["logprobs"]
    assert scores["tokens"] == ["The", " capital", " of", " France", " is", " Paris"]
    assert scores["text_offset"] == [0, 3, 11, 14, 21, 24]
    assert scores["token_logprobs"][0] is scores["top_logprobs"][0] is None
    assert scores["top_logprobs"][-1][" Paris"] == scores["token_logprobs"][-1]


def test_a_chat_whole_streamed_and_as_openais_classes(llama):
    arguments = {"messages": CHAT, "temperature": 0, "max_tokens": 4}
    message = llama.create_chat_completion(**arguments)["choices"][0]["message"]
    deltas = [chunk["choices"][0]["delta"] for chunk in llama.create_chat_completion(**arguments, stream=True)]
    assert (deltas[0], deltas[-1]) == ({"role": "assistant"}, {})
    assert message == {"role": "assistant", "content": "".join(delta["content"] for delta in deltas[1:-1])}
    typed = llama.create_chat_completion_openai_v1(**arguments)
    assert isinstance(typed, ChatCompletion)
    assert typed.choices[0].message.content == message["content"]


def test_a_forced_tool(llama):
    parameters = {"type": "object", "properties": {"name": {"enum": ["red"]}}, "required": ["name"]}
    tools = [{"type": "function", "function": {"name": "colour", "parameters": parameters}}]
    choice = llama.create_chat_completion(CHAT, tools=tools, tool_choice=tools[0], temperature=0)["choices"][0]
    assert (choice["finish_reason"], choice["message"]["content"]) == ("tool_calls", None)
    assert choice["message"]["tool_calls"][0]["function"] == choice["message"]["function_call"]


def test_generate_eval_sample_and_states_agree(llama):
    prompt = llama.tokenize(FRANCE.encode())
    generated = list(itertools.islice(llama.generate(prompt, temp=0), 3))
    assert llama.detokenize(generated).startswith(b" Paris")
    llama.reset()
    llama.eval(prompt)
    state = pickle.loads(pickle.dumps(llama.save_state()))
    assert llama.sample(temp=0) == generated[0] == llama.scores[llama.n_tokens - 1].argmax()
    llama("Something else")
    llama.load_state(state)
    assert list(llama.eval_tokens) == prompt
    llama.eval(generated[:1])
    assert llama.sample(temp=0) == generated[1]


def test_generate_goes_past_an_end_token(scripted_llama):
    llama = scripted_llama()
    tokens = list(itertools.islice(llama.generate(llama.tokenize(b"[[ab]]"), temp=0), 4))
    assert llama.detokenize(tokens[:2]) == b"ab"
    assert len(tokens) == 4
    assert tokens[2] in (llama.token_eos(), llama.token_eot())


def test_logits_all_keeps_a_row_for_each_token(scripted_llama):
    llama = scripted_llama(logits_all=True)
    llama.eval(llama.tokenize(b"[[abc]]ab"))
    assert llama.detokenize(llama.scores[-3:].argmax(1).tolist()) == b"abc"
    llama.n_tokens -= 1
    assert len(llama.eval_logits) == llama.n_tokens
    assert llama.detokenize([llama.sample(temp=0)]) == b"b"


def test_the_special_windows(llama):
    def written(**arguments):
        return text_of(
            llama("The old ferry left the quay at dawn " * 4 + "The old", temperature=0, max_tokens=6, **arguments)
        )

    plain = written()
    assert written(dry_multiplier=5) == written(dry_multiplier=5, dry_penalty_last_n=0) == plain
    assert written(dry_multiplier=5, dry_penalty_last_n=-1) != plain
    assert written(presence_penalty=2, repeat_penalty=9, penalty_last_n=0) == plain
    assert written(repeat_penalty=9, penalty_last_n=-1) != written(repeat_penalty=9, penalty_last_n=1)


def test_seeds_repeat(scripted_llama):
    def two(llama):
        return [text_of(llama("x", temperature=2)) for _ in range(2)]

    llama = scripted_llama(seed=5)
    first = two(llama)
    llama.set_seed(5)
    again = pickle.loads(pickle.dumps(llama))
    assert two(llama) == first == two(again)
    assert first[0] != first[1]


def test_grammars_processors_criteria_and_abort(scripted_llama):
    llama = scripted_llama()
    assert text_of(llama("x", grammar=LlamaGrammar.from_string('root ::= "42"'))) == "42"
    (q,) = llama.tokenize(b"q", add_bos=False)
    only_q = LogitsProcessorList([lambda _, scores: np.where(np.arange(len(scores)) == q, 0, -np.inf)])
    twice = StoppingCriteriaList([lambda tokens, _: list(tokens[-2:]) == [q, q]])
    assert text_of(llama("x", logits_processor=only_q, stopping_criteria=twice)) == "qq"
    result = llama("x", max_tokens=-1, stopping_criteria=lambda *_: llama.abort())
    assert result["choices"][0]["finish_reason"] == "abort"


def test_a_full_context_ends_the_reply_unless_tokens_are_kept(scripted_llama):
    llama = scripted_llama(n_ctx=256)
    assert llama("x" * 200, max_tokens=None)["usage"]["total_tokens"] == 256
    with pytest.raises(ValueError, match=r"Requested tokens \(\d+\) exceed context window"):
        llama("x" * 300)
    assert scripted_llama(n_ctx=256, n_keep=8)("x" * 200, max_tokens=300)["usage"]["completion_tokens"] == 300


def test_a_custom_tokenizer_reads_and_spells(scripted_llama):
    own = scripted_llama().tokenizer()

    class Shouting:
        def tokenize(self, text, add_bos=True, special=True):
            return own.tokenize(text.replace(b"cat", b"dog"), add_bos, special)

        def detokenize(self, tokens, prev_tokens=None, special=False):
            return own.detokenize(tokens).upper()

    llama = scripted_llama(tokenizer=Shouting())
    assert text_of(llama("[[a cat. More]]", stop=".")) == "A DOG"
    assert "".join(map(text_of, llama("[[a cat]]", stream=True))) == "A DOG"
    assert (
        llama.create_chat_completion([{"role": "user", "content": "[[cat]]"}])["choices"][0]["message"]["content"]
        == "DOG"
    )


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("chatml", "<|im_start|>system\nS<|im_end|>\n<|im_start|>user\nU<|im_end|>\n<|im_start|>assistant\n"),
        ("llama-2", "[INST] <<SYS>>\nS\n<</SYS>>\n\nU [/INST]"),
        ("mistral-instruct", "[INST] S\n\nU [/INST]"),
        ("llama-3", "user<|end_header_id|>\n\nU<|eot_id|><|start_header_id|>assistant<|end_header_id|>\n\n"),
        ("gemma", "<start_of_turn>user\nU<end_of_turn>\n<start_of_turn>model\n"),
        ("zephyr", "<|system|>\nS</s>\n<|user|>\nU</s>\n<|assistant|>\n"),
    ],
)
def test_chat_formats(llama, monkeypatch, name, expected):
    monkeypatch.setattr(llama, "chat_format", name)
    result = llama.create_chat_completion(
        [{"role": "system", "content": "S"}, {"role": "user", "content": "U"}], max_tokens=1
    )
    prompt = llama.input_ids[: result["usage"]["prompt_tokens"]].tolist()
    assert llama.detokenize(prompt, special=True).decode().endswith(expected)


def test_loras_apply_when_named_and_outlast_a_new_cache(tmp_path):
    llama = Llama(tiny_model("experts", tmp_path), n_ctx=1024, verbose=False)

    def written(**arguments):
        return text_of(llama("Ahoy there, sailor. " * 50, temperature=0, **arguments))

    plain = written()
    llama.load_lora("pirate", tiny_lora(tmp_path / "pirate.gguf"))
    llama.set_cache(LlamaDiskCache(tmp_path / "cache"))
    assert written() == plain != written(active_loras=[{"name": "pirate", "scale": 2}])
    assert llama.list_loras() == ["pirate"]
    llama.unload_lora("pirate")
    assert llama.list_loras() == []
    llama.close()
    assert any(each.is_file() for each in (tmp_path / "cache").rglob("*"))


def test_embeddings(tmp_path, llama):
    bert = Llama(bert_file(tmp_path), embedding=True, pooling_type=1, n_ctx=32)
    result = bert.create_embedding(["a cat", "dog"])
    assert result["usage"] == {"prompt_tokens": 11, "total_tokens": 11}
    assert result["data"][1]["embedding"] == pytest.approx(bert.embed("dog"), abs=2e-3)
    assert bert.tokenize(b"dog")[::4] == [bert.token_bos(), bert.token_sep()]
    assert np.linalg.norm(bert.embed("dog", normalize=True)) == pytest.approx(1)
    assert np.shape(Llama(bert.model_path, embedding=True, pooling_type=0).embed("dog")) == (5, bert.n_embd())
    with pytest.raises(RuntimeError, match="embedding=True"):
        llama.embed("dog")


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda llama: Llama("absent.gguf"), ValueError, "absent.gguf"),
        (lambda llama: Llama(llama.model_path, lora_base="x"), ValueError, "lora_base is not supported"),
        (
            lambda llama: Llama(llama.model_path, chat_format="functionary"),
            ValueError,
            "'functionary' is not supported",
        ),
        (lambda llama: Llama(llama.model_path, type_k=12), ValueError, "type_k=12 is not supported"),
        (lambda llama: Llama(llama.model_path, n_gqa=8), TypeError, "n_gqa"),
        (lambda llama: llama("x", beams=2), TypeError, "'beams' is not supported"),
        (lambda llama: llama.sample(penalize_nl=False), ValueError, "penalize_nl"),
        (lambda llama: llama("x", suffix="y"), ValueError, "suffix"),
        (lambda llama: llama.set_cache({}), ValueError, "LlamaRAMCache"),
    ],
)
def test_what_cannot_be_honoured_raises(llama, call, error, words):
    with pytest.raises(error, match=words):
        call(llama)


def test_arguments_that_programs_commonly_give(tmp_path):
    llama = Llama(
        tiny_model("experts", tmp_path), n_batch=8, n_ubatch=1, n_ctx=256, seed=None, n_threads=1, verbose=False
    )
    assert text_of(llama("a", seed=np.int64(3), logprobs=True)) == text_of(llama("a", seed=3))
    assert llama([60] * 250, max_tokens=None)["usage"]["completion_tokens"] == 6
    with pytest.raises(ValueError, match=r"^repeat_penalty: "):
        llama("a", repeat_penalty=0)
    with pytest.raises(ValueError, match=r"^n_ctx: "):
        Llama(llama.model_path, n_ctx=8)


def test_a_text_model_embeds_each_token_unless_told_to_pool(tmp_path):
    file = tiny_model("experts", tmp_path)
    assert np.shape(Llama(file, embedding=True, n_threads=1).embed("a b")) == (2, 64)
    assert np.shape(Llama(file, embedding=True, n_threads=1, pooling_type=1).embed("a b")) == (64,)


def test_pickles_hold_later_changes_and_no_private_name(scripted_llama):
    llama = scripted_llama()
    llama.set_seed(4)
    llama.chat_format = "chatml"
    again = pickle.loads(pickle.dumps(llama))
    assert (again.chat_format, text_of(again("x", temperature=2))) == ("chatml", text_of(llama("x", temperature=2)))
    assert b"_companions" not in pickle.dumps(llama.save_state())
