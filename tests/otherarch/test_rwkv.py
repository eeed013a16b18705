"""RWKV-4 on kcpp's own runner: against transformers, under the rules of every runner, and through the server."""

import contextlib
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import otherarch
from kcpp._errors import ModelError
from kcpp.engine.adapters import Adapter
from kcpp.engine.generation_settings import GenerationSettings
from kcpp.engine.values import Finished, MemoryKind, PromptScores, Request
from tests.otherarch.checkpoints import write_tokenizer
from tests.otherarch.old_families import as_rwkv, logits_of, random_model, round_weights
from tests.support.adapters import lora_file
from tests.support.engines import complete, opened
from tests.support.scripted import BUILD
from tests.support.servers import Server, run_kcpp

PILE, WORLD = 50277, 65536
# Longer than one step, so that a state is carried between steps.
PROMPTS = [np.random.default_rng(seed).integers(0, 256, length).tolist() for seed, length in enumerate((150, 9, 70))]
GREEDY = {"temperature": 0, "max_length": 12, "rep_pen": 1}


def converted(model, folder, type_name="F32", version=101):
    write_tokenizer(folder)
    old = as_rwkv(model, version).write(folder / "old.bin", type_name, "C" if version == 101 else "A")
    otherarch.convert_legacy(old, folder / "out.gguf")
    return folder / "out.gguf"


def largest_error(path, reference, **settings):
    """Of the log-probabilities of the likeliest tokens at each place of PROMPTS, which are read in one batch."""
    scores = [[] for _ in PROMPTS]
    with opened(path, parallel_requests=len(PROMPTS), **settings) as model:
        assert (model.info.architecture, model.info.memory_kind) == ("rwkv4", MemoryKind.RECURRENT)
        for number, prompt in enumerate(PROMPTS):
            model.submit(number, Request(prompt, GenerationSettings(max_length=0, echo=True, top_logprobs=20)))
        running = len(PROMPTS)
        while running:
            number, event = model.wait_event()
            scores[number] += event.scores if isinstance(event, PromptScores) else []
            running -= isinstance(event, Finished)
    errors = []
    for prompt, scored in zip(PROMPTS, scores, strict=True):
        expected = torch.tensor(logits_of(reference, prompt)).log_softmax(1).numpy()
        for row, score in zip(expected[:-1], scored[1:], strict=True):
            errors += [abs(each.logprob - row[each.token]) for each in (score, *score.alternatives)]
    return max(errors)


@pytest.mark.parametrize(("kernels", "threads"), [("auto", 1), ("stock", 3)])
def test_logits(tmp_path, kernels, threads):
    model = random_model("rwkv")
    assert largest_error(converted(model, tmp_path), model, kernels=kernels, threads=threads) < 1e-3


def test_keys_too_large_for_exp(tmp_path):
    model = random_model("rwkv")
    model.rwkv.blocks[0].attention.key.weight.data *= 100
    assert largest_error(converted(model, tmp_path), model, threads=1) < 1e-2


@pytest.mark.parametrize(("type_name", "version"), [("F16", 101), ("Q4_0", 100), ("Q5_1", 100), ("Q8_0", 101)])
def test_quantized_logits(tmp_path, type_name, version):
    model = random_model("rwkv")
    path = converted(model, tmp_path, type_name, version)
    round_weights(model, type_name, "C" if version == 101 else "A")
    assert largest_error(path, model, threads=2) < (0.01 if type_name == "F16" else 0.2)


def test_drafts_from_the_prompt_change_nothing(tmp_path):
    path, replies = converted(random_model("rwkv"), tmp_path), []
    for no_draft in (True, False):
        with opened(path, threads=1, no_draft=no_draft) as model:
            replies.append(
                complete(model, "abc " * 30, temperature=0, max_length=200, rep_pen=1, grammar="root ::= [abc ]{200}")
            )
    assert replies[0][0] == replies[1][0]


def test_the_rules_of_every_runner_hold(tmp_path):
    result = subprocess.run(
        [BUILD / "sanitized" / "kcpp_tests", "--test-suite=real", "--source-file=*test_runner_rules.cpp"],
        env={**os.environ, "KCPP_TEST_MODEL": str(converted(random_model("rwkv"), tmp_path, "Q8_0"))},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert " 0 passed" not in result.stdout


def test_the_world_vocabulary(tmp_path):
    # As the rwkv package's own tokenizer gives them, which takes seconds to set up.
    ids = [24281, 59, 4601, 460, 269, 2059, 27698, 35, 327, 33, 10464, 11685]
    ids += [10267, 14610, 32845, 263, 260, 5585, 41693, 59, 1, 267, 632, 654]
    text = 'User: it\'s "naïve" \\ 你好世界 🙂\r\n\n\tAssistant:\0  1234'
    with opened(converted(random_model("rwkv", vocab_size=WORLD, hidden_size=32), tmp_path, "F16"), threads=1) as model:
        assert list(model.tokenize(text)) == ids
        assert model.detokenize(ids) == text


def test_another_vocabulary_needs_its_tokenizer(tmp_path):
    with pytest.raises(otherarch.ConversionError, match=r"288 tokens.* Put the model's tokenizer\.json beside it"):
        otherarch.convert_legacy(as_rwkv(random_model("rwkv")).write(tmp_path / "old.bin"), tmp_path / "out.gguf")


@pytest.mark.parametrize(("setting", "flag"), [("mmproj", "--mmproj"), ("draft_model", "--draftmodel")])
def test_a_second_model_is_refused(tmp_path, setting, flag):
    path = converted(random_model("rwkv"), tmp_path)
    with pytest.raises(ModelError, match=f"RWKV-4 takes no .* Leave out {flag}"):
        opened(path, **{setting: str(path)})


def test_only_settings_that_were_given_are_called_idle(tmp_path):
    path = converted(random_model("rwkv"), tmp_path)
    with opened(path) as model:
        assert not model.info.notes
    with opened(path, value_cache_type="q8_0", check_tensors=True) as model:
        assert [note.split()[0] for note in model.info.notes] == ["Overrides,", "--blasthreads,"]


def test_a_lora_is_refused_and_the_model_goes_on(tmp_path):
    with opened(converted(random_model("rwkv"), tmp_path), threads=1) as model:
        before = complete(model, "abc", **GREEDY)[0]
        with pytest.raises(ModelError, match=r"style\.gguf.*takes no adapters"):
            model.set_adapters([Adapter(0, "style", lora_file(tmp_path / "style.gguf", "rwkv4"), "lora")])
        assert complete(model, "abc", **GREEDY)[0] == before


def test_a_damaged_conversion_is_refused(tmp_path):
    path = converted(random_model("rwkv"), tmp_path)
    path.write_bytes(path.read_bytes().replace(b"blk.1.time_mix_key", b"blk.1.time_mix_kex"))
    with pytest.raises(ModelError, match=r"blk\.1\.time_mix_key\.weight is missing"):
        opened(path)


@pytest.fixture(scope="module")
def raven(tmp_path_factory):
    model = random_model("rwkv", vocab_size=PILE)
    # A long memory, and replies of plain words, whose text gives the same tokens back.
    for block in model.rwkv.blocks:
        block.attention.time_decay.data -= 4
    model.head.weight.data[:1000] = model.head.weight.data[1200:] = 0
    return model, as_rwkv(model).write(tmp_path_factory.mktemp("rwkv") / "raven.bin")


@pytest.fixture(scope="module")
def start(raven):
    flags = ("--threads", 1, "--parallelrequests", 3)
    return lambda: contextlib.closing(Server(raven[1], *flags, scripted=False, home=raven[1].parent / "home"))


@pytest.fixture(scope="module")
def server(start):
    with start() as server:
        yield server


def ids_of(server, text):
    return server.post("/api/extra/tokencount", {"prompt": text}).json()["ids"]


def test_the_server_writes_what_transformers_writes(server, raven):
    tokens = ids_of(server, "Hello world")
    assert tokens == [12092, 1533]
    for _ in range(GREEDY["max_length"]):
        tokens.append(int(logits_of(raven[0], tokens)[-1].argmax()))
    expected = server.post("/api/extra/detokenize", {"ids": tokens[2:]}).json()["result"]
    assert server.generate("Hello world", **GREEDY)["text"] == expected


def test_a_batch_writes_what_each_request_writes_alone(server):
    prompts = [f"{topic} are the topic. " * 30 + "So" for topic in ("Ships", "Owls", "Teas")]
    settings = GREEDY | {"temperature": 0.7, "sampler_seed": 5, "top_k": 20, "cache_prompt": False}
    with ThreadPoolExecutor(3) as threads:
        together = list(threads.map(lambda prompt: server.generate(prompt, **settings)["text"], prompts))
    assert together == [server.generate(prompt, **settings)["text"] for prompt in prompts]
    assert len(set(together)) == len(prompts)


def test_a_ban_rewinds_the_state(server):
    free = server.generate("The tale begins", **GREEDY)["text"]
    phrase = " ".join(free.split()[2:4])
    banned = server.generate("The tale begins", banned_tokens=[phrase], **GREEDY)["text"]
    assert phrase not in banned
    assert banned.split()[:1] == free.split()[:1]


def reply(server, prompt, **fields):
    answer = server.post("/v1/completions", {"prompt": prompt, **GREEDY, **fields}).json()
    return answer["choices"][0]["text"], answer["usage"]["prompt_tokens_details"]["cached_tokens"]


def test_an_edited_story_is_not_read_again(server):
    story = " ".join(f"Day {day} was long." for day in range(300))
    reply(server, f"{story} It ended well.")
    text, reused = reply(server, f"{story} It ended badly.")
    assert reused > 1000
    assert (text, 0) == reply(server, f"{story} It ended badly.", cache_prompt=False)


def test_a_story_resumes_after_a_restart(server, start):
    story = " ".join(f"Night {night} was short." for night in range(300))
    with start() as earlier:
        story += reply(earlier, story)[0] + " And"
    with start() as later:
        text, reused = reply(later, story)
    assert reused > 1000
    assert (text, 0) == reply(server, story, cache_prompt=False)


def test_what_it_cannot_do_is_refused(raven, tmp_path):
    result = run_kcpp(raven[1], "--convert", tmp_path / "out.gguf", "--quantize", "Q4_K_M", scripted=False)
    assert (result.returncode, list(tmp_path.iterdir())) == (2, [])
    assert "RWKV-4 can be converted only from its own file, to Q8_0" in result.stderr
