import copy
import json
import struct
import zlib

import numpy as np
import pytest

import kcpp
from tests.library.examples import tiny_lora
from tests.support.media_files import noise
from tests.support.tiny_models import KINDS, tiny_model
from tests.support.tiny_projectors import tiny_media_model

STORY = "It was a dark and stormy night, and the rain fell in torrents. " * 6


@pytest.fixture(scope="module", params=KINDS)
def tiny(request, tmp_path_factory):
    with kcpp.load(tiny_model(request.param, tmp_path_factory.mktemp("tiny")), context_size=512, threads=1) as model:
        yield model


@pytest.fixture(scope="module")
def base_file(tmp_path_factory):
    return tiny_model("experts", tmp_path_factory.mktemp("base"))


def close(first, second):
    return np.allclose(first, second, atol=0.05)


def fed(model, prompt, **adapters):
    stepper = model.stepper(**adapters)
    stepper.feed(prompt)
    return stepper


def test_stepping_writes_what_a_completion_writes(real):
    wanted = real.complete("1, 2, 3, 4,", temperature=0, max_tokens=6).tokens
    by_hand = fed(real, "1, 2, 3, 4,")
    assert list(by_hand.fork().generate(temperature=0, max_tokens=6)) == wanted
    for token in wanted:
        assert by_hand.sample(temperature=0) == token
        by_hand.feed([token])


def test_a_score_is_the_logits_log_softmax(real):
    context, text = real.tokenize("The capital of France is"), real.tokenize(" Paris, of course.")
    rows = real.stepper().feed_with_logits(context + text)[len(context) - 1 : -1].astype("d")
    expected = rows[range(len(text)), text] - np.logaddexp.reduce(rows, 1)
    score = real.score(" Paris, of course.", context="The capital of France is")
    assert [each.token for each in score.logprobs] == text
    assert [each.logprob for each in score.logprobs] == pytest.approx(expected, abs=0.15)
    assert score.perplexity == pytest.approx(np.exp(-expected.mean()), rel=0.1)


def test_every_kind_of_model_rewinds_and_forks(tiny):
    tokens = tiny.tokenize(STORY)
    stepper = tiny.stepper()
    rows = stepper.feed_with_logits(tokens)
    other = stepper.fork()
    other.rewind(50)
    assert close(other.logits, rows[-51])
    other.feed(" Something else")
    stepper.rewind(1)
    assert close(stepper.logits, rows[-2])
    assert not close(rows[-1], rows[-2])
    assert stepper.tokens == tokens[:-1]


def test_a_generator_goes_on_from_what_is_fed_between(scripted):
    stepper, text = fed(scripted, "[[abc]]"), ""
    for token in stepper.generate(temperature=0):
        text += scripted.detokenize([token])
        if text == "a":
            stepper.feed("[[xyz]]")
    assert text == "axyz"
    assert scripted.detokenize(stepper.tokens) == "[[abc]]a[[xyz]]xyz"


def test_sampling_uses_changed_logits_and_its_settings(scripted):
    stepper = fed(scripted, "x")
    q, z = scripted.tokenize("qz")
    stepper.logits[[q, z]] = 200, 100
    assert stepper.sample() == q
    assert stepper.sample(custom_token_bans=[q]) == z
    assert scripted.detokenize([stepper.sample(grammar='root ::= "7"')]) == "7"


def test_a_failed_step_changes_nothing(scripted):
    with pytest.raises(kcpp.RequestError, match="at least one token"):
        scripted.stepper().sample()
    stepper = fed(scripted, "ab")
    before = stepper.tokens
    for call in (lambda: stepper.feed([10**6]), lambda: stepper.rewind(9), lambda: stepper.feed("x" * 10**5)):
        with pytest.raises(kcpp.RequestError):
            call()
    assert stepper.tokens == before


def test_a_state_brings_back_what_was_computed(tiny, tmp_path):
    stepper = fed(tiny, STORY)
    stepper.save_state(tmp_path / "story.state")
    with kcpp.load(tiny.path, context_size=1024, threads=1) as again:
        restored = again.stepper()
        restored.load_state(tmp_path / "story.state")
        assert restored.tokens == stepper.tokens
        assert again.complete([*stepper.tokens, 5], max_tokens=0).usage.reused_tokens == len(stepper.tokens)
        for each in (stepper, restored):
            each.feed([5, 6])
        assert close(restored.logits, stepper.logits)


def rewritten(state, **changes):
    (length,) = struct.unpack("<Q", state[-12:-4])
    facts = json.loads(state[-12 - length : -12])
    facts["terms"] |= changes.pop("terms", {})
    described = json.dumps(facts | changes).encode()
    body = state[: -12 - length] + described + struct.pack("<Q", len(described))
    return body + struct.pack("<I", zlib.crc32(body))


def test_a_state_that_does_not_suit_is_refused_with_the_reason(base_file, tmp_path):
    with kcpp.load(base_file, context_size=512) as model:
        with pytest.raises(kcpp.StateError, match="no conversation to save"):
            model.save_state()
        model.complete(STORY, max_tokens=0)
        state = model.save_state()
        bad = [
            (b"", "not a state"),
            (state[:10], "damaged or cut short"),
            (state[:-1], "damaged or cut short"),
            (state[:500] + bytes([state[500] ^ 1]) + state[501:], "damaged or cut short"),
            (rewritten(state, format=2), "from a later kcpp"),
            (rewritten(state, tokens=["a"]), "damaged"),
        ]
        for data, words in bad:
            with pytest.raises(kcpp.StateError, match=words):
                model.load_state(data)
    with (
        kcpp.load(tiny_model("window", tmp_path)) as other,
        pytest.raises(kcpp.StateError, match="another model: tiny-experts"),
    ):
        other.load_state(state)
    with (
        kcpp.load(base_file, cache_type="f32") as other,
        pytest.raises(kcpp.StateError, match=r"other settings: .*f16.*f32"),
    ):
        other.load_state(state)


def test_a_state_from_another_engine_is_read_again(base_file):
    with kcpp.load(base_file, context_size=512) as model:
        stepper = fed(model, STORY)
        state = rewritten(stepper.save_state(), terms={"engine": "earlier"})
    with kcpp.load(base_file, context_size=512) as model:
        model.load_state(state)
        assert model.complete([*stepper.tokens, 5], max_tokens=0).usage.reused_tokens == len(stepper.tokens)


def test_a_failed_save_keeps_the_earlier_file(scripted, tmp_path):
    (tmp_path / "kept").write_text("earlier")
    with pytest.raises(kcpp.StateError):
        scripted.save_state(tmp_path / "kept")
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("kept", "earlier")]


def test_adapters_are_chosen_for_each_call_and_kept_apart_in_states(base_file, tmp_path):
    with kcpp.load(base_file, context_size=512) as model:
        plain = fed(model, STORY).logits
        assert model.load_lora(tiny_lora(tmp_path / "pirate.gguf")) == model.adapters[0]
        adapted = fed(model, STORY)
        assert not close(adapted.logits, plain)
        assert close(fed(model, STORY, lora=[]).logits, plain)
        assert not close(fed(model, STORY, lora={"pirate": 0.3}).logits, adapted.logits)
        with pytest.raises(kcpp.RequestError, match="loaded already"):
            model.load_lora(tmp_path / "pirate.gguf", name="pirate")
        state = adapted.save_state()
        model.unload_adapter("pirate")
        assert model.adapters == []
    with kcpp.load(base_file, context_size=512) as model:
        restored = model.stepper()
        restored.load_state(state)
        assert close(restored.logits, plain)


def test_a_stepper_goes_to_the_end_of_the_context_and_a_copy_is_a_fork(load_scripted):
    model = load_scripted(context_size=256)
    stepper = fed(model, model.tokenize("x") * 250)
    copied = copy.copy(stepper)
    assert stepper.sample(temperature=0) == stepper.logits.argmax()
    assert len(list(stepper.generate())) == 6
    assert list(stepper.generate()) == []
    assert len(copied.tokens) == 250


def test_a_state_that_is_too_long_says_so(base_file):
    with kcpp.load(base_file, context_size=512, threads=1) as model:
        state = fed(model, [60] * 300).save_state()
    with (
        kcpp.load(base_file, context_size=256, threads=1) as model,
        pytest.raises(kcpp.StateError, match="300 tokens, and the context has room for 256"),
    ):
        model.load_state(state)


def test_a_state_with_an_image(tmp_path):
    file, projector = tiny_media_model("gemma3", tmp_path)
    options, asked = {"mmproj": projector, "context_size": 512, "threads": 1}, {"images": [noise(0)], "max_tokens": 0}
    prompt = f"{STORY}<__media__>What is it?"
    with kcpp.load(file, **options) as model:
        length, before = model.complete(prompt, **asked).usage.prompt_tokens, len(model.tokenize(STORY))
        state = model.save_state()
        with pytest.raises(kcpp.StateError, match="an image or a sound"):
            model.stepper().load_state(state)
    for given, least in ((state, length), (rewritten(state, terms={"engine": "earlier"}), before)):
        with kcpp.load(file, **options) as model:
            model.load_state(given)
            assert least <= model.complete(prompt + " Say", **asked).usage.reused_tokens < least + 20


def test_a_draft_model_a_lora_an_image_and_hooks_together(tmp_path):
    file, projector = tiny_media_model("gemma3", tmp_path)
    options = {"mmproj": projector, "draft_model": file, "context_size": 512, "threads": 1}
    with kcpp.load(file, **options) as model:
        model.load_lora(tiny_lora(tmp_path / "pirate.gguf", architecture=model.architecture))
        asked, seen = {"images": [noise(0)], "max_tokens": 20, "temperature": 0}, []
        plain = model.complete(STORY, cache_prompt=False, **asked)
        hooked = model.complete(STORY, logits_processors=[lambda tokens, _: seen.append(tokens)], **asked)
    assert hooked.tokens == plain.tokens
    assert [tokens[len(seen[0]) :].tolist() for tokens in seen] == [plain.tokens[:end] for end in range(20)]
    assert seen[0].min() >= 0
