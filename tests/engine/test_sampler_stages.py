"""The adapter's sampler against the formulas, on seeded random logits."""

import json
import subprocess
from dataclasses import asdict

import numpy as np
import pytest

from tests.support.sampler_formulas import Chain, Sampling, log_softmax, ranking
from tests.support.scripted import BUILD

# The scripted vocabulary's own tokens. A test's words follow them.
BASE_SPELLINGS = [
    *map(chr, range(256)),
    *("<s>", "</s>", "<|im_start|>", "<|im_end|>", "<|tool|>", "<|prefix|>", "<|suffix|>", "<|middle|>"),
]
WORDS = ["ab", "b:c", ".\n", "ca"]
SIZE = len(BASE_SPELLINGS) + len(WORDS)

PENALTIES = {"rep_pen": 1.4, "rep_pen_range": 61, "rep_pen_slope": 0.4, "presence_penalty": 0.3}
CUTS = {"top_k": 60, "top_a": 0.02, "tfs": 0.99, "typical": 0.9, "top_p": 0.93, "min_p": 0.02}
XTC = {"xtc_probability": 1, "xtc_threshold": 0.05}
STAGES = {
    "none": {},
    "bias": {"logit_bias": [{"token": 3, "bias": 9}, {"token": 7, "bias": -4}, {"token": 3, "bias": -2}]},
    "top-k": {"top_k": 17},
    "top-a": {"top_a": 0.3},
    "top-p": {"top_p": 0.8},
    "min-p": {"min_p": 0.07},
    "top-p and min-p": {"top_p": 0.7, "min_p": 0.07},
    "tail-free": {"tfs": 0.9},
    "typical": {"typical": 0.5},
    "temperature": {"temperature": 0.6},
    "greedy": {"temperature": 0, "dynatemp_range": 0.5},
    "dynamic temperature": {"temperature": 1.1, "dynatemp_range": 0.6, "dynatemp_exponent": 1.7},
    "dynamic temperature from 0": {"temperature": 0.5, "dynatemp_range": 1.5},
    "smoothing": {"temperature": 1.5, "smoothing_factor": 0.3},
    "smoothing with a curve": {"smoothing_factor": 0.2, "smoothing_curve": 1.8},
    "n-sigma": {"nsigma": 1.5, "temperature": 2, "smoothing_factor": 0.3},
    "repetition": PENALTIES,
    "repetition as a reward": PENALTIES | {"rep_pen": 0.8},
    "frequency": {"frequency_penalty": 0.4, "rep_pen_range": 1000},
    "xtc": XTC,
    "adaptive-p": {"adaptive_target": 0.2, "adaptive_decay": 0.6},
    "adaptive-p with a cut": {"adaptive_target": 0.7, "adaptive_decay": 0, "top_p": 0.9999, "temperature": 0.8},
    "mirostat 1": {"mirostat": 1, "mirostat_tau": 2.5, "mirostat_eta": 0.3},
    "mirostat 2": {"mirostat": 2, "mirostat_tau": 3, "mirostat_eta": 0.3},
    "mirostat among others": CUTS | PENALTIES | XTC | {"mirostat": 2, "temperature": 1.3, "smoothing_factor": 0.2},
}


@pytest.fixture(scope="module")
def check():
    """Draws from each row in turn, and holds the distributions and the state to the formulas."""
    pipe = subprocess.PIPE
    with subprocess.Popen([BUILD / "adapter" / "sampler_probe"], stdin=pipe, stdout=pipe, text=True) as probe:

        def run(settings, rows, history=(), bans=(), allowed=(), negative_logits=()):
            words = WORDS + [f"w{index}" for index in range(rows.shape[1] - SIZE)]
            context = {"history": history, "bans": bans, "allowed": allowed, "negative_logits": negative_logits}
            case = {"settings": asdict(settings), "rows": rows.tolist(), "words": words, **context}
            print(json.dumps(case), file=probe.stdin, flush=True)
            chain = Chain(settings, BASE_SPELLINGS + words, **context)
            for row, draw in zip(rows, json.loads(probe.stdout.readline()), strict=True):
                assert_scores(draw["scores"], draw["token"], chain.logprobs(row), len(row))
                assert_scores(draw["raw_scores"], draw["token"], log_softmax(row), 5)
                chain.accept(row, draw["token"])
                assert draw["state"] == pytest.approx([chain.mu, chain.sum, chain.weight], abs=1e-4)

        yield run


def assert_scores(scores, drawn, expected, alternatives):
    tokens = [score["token"] for score in scores]
    logprobs = [score["logprob"] for score in scores]
    assert tokens[0] == drawn
    assert sorted(tokens[1:]) == sorted(ranking(expected)[:alternatives].tolist())
    assert logprobs[1:] == sorted(logprobs[1:], reverse=True)
    np.testing.assert_allclose(logprobs, expected[tokens], rtol=1e-4, atol=1e-4)


def random_rows(random, count, size=SIZE):
    """From flat to peaked, with logits of both signs."""
    return random.normal(size=(count, size)) * np.linspace(1, 4, count)[:, None]


def random_tokens(random, count):
    return random.integers(SIZE, size=count).tolist()


@pytest.mark.parametrize("min_keep", [1, 25])
@pytest.mark.parametrize("stage", STAGES)
def test_a_stage_follows_its_formula(check, stage, min_keep):
    random = np.random.default_rng(1)
    check(Sampling(**STAGES[stage], min_keep=min_keep), random_rows(random, 12), random_tokens(random, 100))


@pytest.mark.parametrize("stage", STAGES)
def test_a_stage_sees_what_guidance_bans_and_grammar_left(check, stage):
    random = np.random.default_rng(2)
    check(
        Sampling(**STAGES[stage], guidance_scale=1.5),
        random_rows(random, 6),
        history=random_tokens(random, 100),
        bans=[3, *random_tokens(random, 40)],
        allowed=[3, *random_tokens(random, 200)],
        negative_logits=random.normal(size=SIZE).tolist(),
    )


@pytest.mark.parametrize("stage", ["top-k", "top-p", "top-p and min-p", "typical", "xtc", "greedy"])
def test_ties_go_to_the_lower_id(check, stage):
    check(Sampling(**STAGES[stage]), random_rows(np.random.default_rng(3), 8).round())


@pytest.mark.parametrize("stage", ["n-sigma", "dynamic temperature", "tail-free", "top-p", "top-k", "mirostat 1"])
def test_a_vocabulary_beyond_the_3000_that_statistics_cover(check, stage):
    check(Sampling(**STAGES[stage]), random_rows(np.random.default_rng(4), 3, size=7001))


@pytest.mark.parametrize("temperature", [0, 0.7, 1.6])
def test_chains_in_any_order(check, temperature):
    random = np.random.default_rng(5)
    endings = [{}, XTC, XTC | {"adaptive_target": 0.3}, {"nsigma": 2, "dynatemp_range": 0.3, "min_keep": 4}]
    for index in range(40):
        order = random.permutation(7)[: 7 if index < 20 else random.integers(1, 7)].tolist()
        settings = Sampling(**CUTS | PENALTIES | endings[index % 4], sampler_order=order, temperature=temperature)
        check(settings, random_rows(random, 3), random_tokens(random, 100))


@pytest.mark.parametrize("breakers", [(), ("\n", ":"), ("", "bca", "aab:"), ("end|>",)])
@pytest.mark.parametrize(("allowed_length", "last_n"), [(1, 0), (2, 0), (2, 15), (4, 1000)])
def test_dry_with_breakers_inside_and_across_tokens(check, breakers, allowed_length, last_n):
    random = np.random.default_rng(6)
    alphabet = [(BASE_SPELLINGS + WORDS).index(text) for text in ("a", "b", "c", "<|im_end|>", *WORDS)]
    settings = Sampling(
        dry_multiplier=0.8,
        dry_base=1.3,
        dry_allowed_length=allowed_length,
        dry_penalty_last_n=last_n,
        dry_sequence_breakers=breakers,
    )
    for _ in range(25):
        # A few phrases in random order, so that repeats of many lengths overlap.
        phrases = [random.choice(alphabet, size=length).tolist() for length in (1, 2, 4)]
        history = [token for index in random.integers(3, size=25) for token in phrases[index]]
        check(settings, random_rows(random, 1), history)
