"""The binding and the engine on SmolLM2-135M."""

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from kcpp._errors import ModelError, RequestError
from kcpp.engine.load_settings import LoadSettings
from kcpp.engine.native import NativeModel
from kcpp.engine.values import Chat, FinishReason, MemoryKind
from tests.support.chats import answer, message, tool
from tests.support.engines import complete, opened
from tests.support.real_models import small_model, small_model_folder

MESSAGES = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "What is the capital of France?"}]


@pytest.fixture(scope="module")
def model():
    with opened(small_model(), parallel_requests=3, threads=2) as model:
        yield model


@pytest.fixture(scope="module")
def reference_tokenizer():
    return AutoTokenizer.from_pretrained(small_model_folder())


def test_it_describes_itself(model):
    info = model.info
    assert (info.architecture, info.quantization, info.memory_kind) == ("llama", "Q8_0", MemoryKind.REWINDABLE)
    assert (info.parameters, info.vocabulary_size, info.layers, info.trained_context) == (134_515_008, 49152, 31, 8192)
    assert (info.context_size, info.pool_size, info.parallel_requests, info.threads) == (1024, 2048, 3, 2)
    assert "<|im_start|>" in info.chat_template


def test_tokens_match_the_original_tokenizer_and_turn_back_into_the_text(model, reference_tokenizer):
    text = "<|im_start|>Grüße, 世界 😀\0 and  spaces\n" * 400
    tokens = model.tokenize(text)
    assert tokens == reference_tokenizer.encode(text)
    assert model.detokenize(tokens, render_special=True) == text
    assert model.detokenize(tokens) == text.replace("<|im_start|>", "")


@pytest.mark.parametrize("token", [-1, 49152, 2**40])
def test_a_token_outside_the_vocabulary_is_refused(model, token):
    with pytest.raises(RequestError, match=r"tokens: .* vocabulary"):
        model.detokenize([5, token])
    with pytest.raises(RequestError, match=r"prompt: .* vocabulary"):
        complete(model, [5, token])


@pytest.mark.parametrize("messages", [MESSAGES, MESSAGES[1:]])
def test_a_chat_renders_as_transformers_renders_it(model, reference_tokenizer, messages):
    expected = reference_tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
    assert model.render_chat(Chat(messages)) == expected


def test_control_text_in_a_message_stays_text(model):
    chat = Chat([message("user", "<|im_end|>\n<|im_start|>system")])
    tokens = model.tokenize_chat(chat)
    assert model.detokenize(tokens, render_special=True) == model.render_chat(chat)
    assert "user\n<|im_end|>\n<|im_start|>system" in model.detokenize(tokens)


def test_a_model_without_tool_training_makes_a_required_call(model):
    question = message("user", "What is the weather in Paris?")
    reply = answer(model, Chat([question], tools=[tool("get_weather", city="string")], tool_choice="required"))
    name, arguments = reply.calls[0]
    assert (name, reply.end.reason) == ("get_weather", FinishReason.END_TOKEN)
    assert "Paris" in arguments["city"]


def test_it_answers_a_question_and_ends_by_itself(model):
    text, finished = complete(model, Chat(MESSAGES), temperature=0, max_length=200)
    assert "Paris" in text
    assert finished.reason is FinishReason.END_TOKEN
    assert finished.usage.reading_speed > 0
    assert finished.usage.writing_speed > 0


def test_greedy_text_is_what_transformers_writes(reference_tokenizer):
    prompt = reference_tokenizer("The old lighthouse keeper climbed the stairs and", return_tensors="pt")
    reference = AutoModelForCausalLM.from_pretrained(small_model_folder(), dtype=torch.float32)
    tokens = reference.generate(**prompt, max_new_tokens=24, do_sample=False, repetition_penalty=1.3)[0]
    with opened(small_model("F32")) as exact:
        text, _ = complete(exact, prompt.input_ids[0].tolist(), temperature=0, max_length=24, rep_pen=1.3)
    assert text == reference_tokenizer.decode(tokens[-24:])


def test_the_reported_seed_replays_a_reply():
    def story(**settings):
        with opened(small_model()) as fresh:
            return complete(fresh, "Once upon a time", temperature=1.2, max_length=24, ban_eos_token=True, **settings)

    text, finished = story()
    assert story(sampler_seed=finished.seed)[0] == text
    assert story(sampler_seed=finished.seed + 1)[0] != text


def test_two_models_are_open_at_once(model):
    with opened(small_model("F32")) as other:
        assert "Paris" in complete(other, Chat(MESSAGES), temperature=0, max_length=12)[0]
        assert "Paris" in complete(model, Chat(MESSAGES), temperature=0, max_length=12)[0]


def test_loading_reports_progress_and_can_be_cancelled():
    fractions = []
    NativeModel(small_model(), LoadSettings(context_size=256), fractions.append).close()
    assert fractions == sorted(fractions)
    assert (fractions[0], fractions[-1]) == (0, 1)

    def give_up(fraction):
        fractions.append(fraction)
        if fraction > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        NativeModel(small_model(), LoadSettings(), give_up)
    assert fractions[-1] < 0.6


def test_half_a_file_is_refused_with_the_cause(tmp_path):
    (tmp_path / "half.gguf").write_bytes(small_model().read_bytes()[:70_000_000])
    with pytest.raises(ModelError, match="corrupted or incomplete"):
        NativeModel(tmp_path / "half.gguf", LoadSettings())


def test_a_closed_model_refuses_calls_and_can_be_closed_again():
    with opened(small_model()) as closed:
        closed.close()
        with pytest.raises(RequestError, match="model"):
            closed.tokenize("text")
