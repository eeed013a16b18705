"""Tiny random projectors on llama.cpp, against its own helper, which reads one prompt at a time and caches nothing."""

import subprocess
from unittest import mock

import numpy as np
import pytest

from kcpp._errors import ModelError, RequestError
from kcpp.engine import pictures
from kcpp.engine.generation_settings import GenerationSettings
from kcpp.engine.media import inline
from kcpp.engine.values import Finished, FinishReason, Request, Text
from tests.support.engines import complete, complete_all, opened
from tests.support.media_files import RATE, encoded, flac, noise, silent_mp3, tone, wav
from tests.support.scripted import BUILD
from tests.support.tiny_projectors import KINDS, projector_of_width, tiny_media_model, ultravox_of_inner_width

OPENING = "The harbour was quiet that morning, and the ferry had not come. " * 16
MIDDLE = " Then there is this one: "
QUESTION = " What do the two have in common, and how do they differ from each other? Say it in plain words, please."
# Far below what another picture, a wrong position or a wrong mask changes.
TOLERANCE = 0.1


def first_token(model, prompt):
    """Its likeliest alternatives, and the request's usage."""
    model.submit(2**32, Request(prompt, GenerationSettings(max_length=1, top_logprobs=8)))
    scores = []
    while not isinstance(event := model.wait_event()[1], Finished):
        scores += event.scores if isinstance(event, Text) else []
    assert event.reason is FinishReason.LENGTH, event.detail
    return scores[0].alternatives, event.usage


class Subject:
    def __init__(self, kind, folder):
        self.kind, self.folder = kind, folder
        self.path, self.projector = tiny_media_model(kind, folder)
        if kind == "ultravox":
            self.files = [wav(tone(hertz)) for hertz in (200, 900, 3000)]
        else:
            self.files = [noise(seed, *size, "BMP") for seed, size in enumerate([(160, 96), (48, 112), (160, 96)])]

    def open(self, **settings):
        return opened(self.path, mmproj=str(self.projector), threads=1, **{"no_disk_cache": True, **settings})

    def prompt(self, *parts):
        return "".join(part if isinstance(part, str) else inline(self.files[part]) for part in parts)

    def reference(self, *parts):
        paths = [self.folder / str(part) for part in parts if isinstance(part, int)]
        for path in paths:
            path.write_bytes(self.files[int(path.name)])
        text = "".join(part if isinstance(part, str) else "<__media__>" for part in parts)
        command = [BUILD / "adapter" / "media_probe", self.path, self.projector, text, *paths]
        return np.array(subprocess.run(command, capture_output=True, check=True).stdout.split(), float)

    def check(self, model, *parts):
        """Gives the usage of a request whose first token has the reference's likeliest alternatives."""
        alternatives, usage = first_token(model, self.prompt(*parts))
        expected = self.reference(*parts)
        assert [each.logprob for each in alternatives] == pytest.approx(
            [expected[each.token] for each in alternatives], abs=TOLERANCE
        )
        return usage


@pytest.fixture(scope="module")
def subjects(tmp_path_factory):
    return {kind: Subject(kind, tmp_path_factory.mktemp(kind)) for kind in KINDS}


@pytest.fixture(params=KINDS)
def subject(request, subjects):
    return subjects[request.param]


def test_cold_cached_forked_and_restored_prompts_agree_with_llama_cpp(subject):
    first = (OPENING, 0, MIDDLE, 1, QUESTION)
    other = (OPENING, 0, MIDDLE, 2, QUESTION)
    assert np.abs(subject.reference(*first) - subject.reference(*other)).max() > 5 * TOLERANCE
    with subject.open() as model:
        cold = subject.check(model, *first)
        assert subject.check(model, *first, " Briefly.").read_tokens < 16
        model.save_state(0)
        before_second = len(model.tokenize(subject.prompt(*other[:3])))
        assert subject.check(model, *other).reused_tokens < before_second + 12
        complete(model, "Something else", max_length=1, cache_prompt=False)  # empties the pool
        model.load_state(0)
        assert subject.check(model, *first, " Briefly. And why?").reused_tokens > cold.prompt_tokens - 16


def test_a_batch_with_bans_writes_what_each_request_writes_alone(subject):
    prompts = [subject.prompt("Look: ", 0, QUESTION), "Once upon a time", subject.prompt(1, MIDDLE, 2, QUESTION)]
    with subject.open() as model:
        plain = complete(model, prompts[0], temperature=0, max_length=6)[0].split()
        settings = {"temperature": 0, "max_length": 6, "banned_tokens": [" ".join(plain[1:3])]}
        together = complete_all(model, [Request(prompt, GenerationSettings(**settings)) for prompt in prompts])
        alone = [complete(model, prompt, cache_prompt=False, **settings) for prompt in prompts]
    assert [text for text, _ in together] == [text for text, _ in alone]
    assert together[0][1].rewinds


def test_an_image_of_any_shape_is_read_within_the_token_limits(subjects):
    with subjects["qwen2vl"].open(min_image_tokens=12, max_image_tokens=40) as model:
        assert (model.info.vision, model.info.audio) == (True, False)
        for size in ((1, 1), (3000, 1), (2, 900), (640, 480)):
            picture = inline(noise(0, *size))
            assert 12 <= sum(token < 0 for token in model.tokenize(picture)) <= 40
            assert complete(model, picture, max_length=1)[1].reason is FinishReason.LENGTH
        with pytest.raises(RequestError, match="does not take audio"):
            model.tokenize(inline(wav(tone(440))))


def test_only_the_last_256_pictures_are_kept_however_small_and_a_prompt_may_hold_more(subjects):
    small = [inline(noise(seed, 4, 4)) for seed in range(257)]
    with (
        subjects["qwen2vl"].open(min_image_tokens=1, max_image_tokens=4, context_size=2048) as model,
        mock.patch.object(pictures, "as_ppm", wraps=pictures.as_ppm) as decoding,
    ):
        assert complete(model, "".join(small), max_length=1)[1].usage.prompt_tokens > 257
        model.tokenize(small[1])
        assert decoding.call_count == 257
        model.tokenize(small[0])
        assert decoding.call_count == 258


def test_a_picture_that_is_labelled_as_audio_is_checked_all_the_same(subjects):
    picture = inline(noise(0, 3000, 1))
    unchecked = f"\ufdd1audio:{encoded(b'P6 9000 1 255 ' + bytes(27000))}\ufdd2"
    with subjects["qwen2vl"].open() as model:
        assert model.tokenize(picture.replace("image:", "audio:")) == model.tokenize(picture)
        with pytest.raises(RequestError, match="attachment 1: the image is damaged"):
            model.tokenize(unchecked)


def test_an_ultravox_on_which_llama_cpp_would_abort_is_refused(subjects, tmp_path):
    projector = ultravox_of_inner_width(tmp_path / "medium.gguf", 32)
    with pytest.raises(ModelError, match=r"medium\.gguf is an Ultravox of a size that llama\.cpp cannot run"):
        opened(subjects["ultravox"].path, mmproj=str(projector))


def test_audio_comes_in_three_formats_and_within_its_limit(subjects):
    with subjects["ultravox"].open(max_audio_seconds=40) as model:

        def reply(file):
            return [each.logprob for each in first_token(model, inline(file) + "?")[0]]

        sound, silence = (pytest.approx(reply(wav(each)), abs=0.01) for each in (tone(900), tone(0, RATE)))
        assert reply(flac(tone(900))) == sound
        assert reply(wav(tone(900), channels=2)) == sound
        assert sound != reply(silent_mp3(1)) == silence
        assert reply(wav(tone(900, RATE // 10)))
        assert reply(wav(tone(900, 35 * 8000), rate=8000))
        for file, cause in (
            (wav(tone(900, 41), rate=1), "lasts 41 s, and the limit"),
            (silent_mp3(45), "lasts 45 s, and the limit"),
            (wav(tone(900, 0)), "empty"),
            (wav(tone(900, 1)), "less than 0.1 s"),
            (b"fLaC" + bytes(100), "damaged"),
            (noise(0), "does not take images"),
        ):
            with pytest.raises(RequestError, match=cause):
                reply(file)


def test_a_projector_for_another_model_or_half_of_one_is_named(subjects, tmp_path):
    subject = subjects["gemma3"]
    foreign = projector_of_width(tmp_path / "foreign.gguf", 96)
    with pytest.raises(ModelError, match=r"foreign\.gguf was made for another model .*64.*96.*--mmproj"):
        opened(subject.path, mmproj=str(foreign))
    half = tmp_path / "half.gguf"
    half.write_bytes(subject.projector.read_bytes()[:30000])
    with pytest.raises(ModelError, match=r"half\.gguf does not load .*Download it again"):
        opened(subject.path, mmproj=str(half))
