"""What scores say about the samplers and bans, when a request asks."""

import math

import pytest

from kcpp.engine.generation_settings import GenerationSettings
from kcpp.engine.values import Detour, Finished, Request, Text

NEUTRAL = {"temperature": 1, "top_k": 0, "top_p": 1, "min_p": 0, "rep_pen": 1, "sampler_seed": 7}


def scores_of(model, prompt="Once", explain=True, **settings):
    settings = NEUTRAL | {"max_length": 12, "top_logprobs": 27} | settings
    model.submit(10**9, Request(prompt, GenerationSettings(**settings), explain=explain))
    scores = []
    while not isinstance(event := model.wait_event()[1], Finished):
        scores += event.scores if isinstance(event, Text) else []
    return scores


def causes(scores):
    return {alternative.removed_by for score in scores for alternative in score.alternatives} - {None}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"top_k": 3}, "top_k"),
        ({"top_a": 0.9}, "top_a"),
        ({"top_p": 0.5}, "top_p"),
        ({"min_p": 0.3}, "min_p"),
        ({"tfs": 0.5}, "tfs"),
        ({"typical": 0.4}, "typical"),
        ({"temperature": 0}, "temperature"),
        ({"nsigma": 0.1}, "nsigma"),
        ({"xtc_probability": 1, "xtc_threshold": 0.05}, "xtc"),
        ({"mirostat": 2, "mirostat_tau": 2}, "mirostat"),
        ({"infill_sampler": True, "max_length": 1, "bypass_eos": True}, "infill"),
        ({"custom_token_bans": [ord("e")]}, "logit_bias"),
        ({"banned_tokens": ["e"]}, "ban"),
        ({"grammar": "root ::= [a-m]+"}, "grammar"),
        ({"prompt": "[[>]]", "ban_eos_token": True}, "end_held"),
    ],
)
def test_a_removed_alternative_names_its_stage_and_the_rest_share_the_chance(scripted, settings, cause):
    scores = scores_of(scripted, **settings)
    assert causes(scores) == {cause}
    assert all((each.removed_by is None) != (each.final_logprob is None) for s in scores for each in s.alternatives)
    if cause not in ("infill", "end_held"):
        for score in scores:
            left = [math.exp(each.final_logprob) for each in score.alternatives if not each.removed_by]
            assert score.removed_by is None
            assert sum(left) == pytest.approx(1, abs=1e-3)


def test_the_first_stage_to_remove_a_token_is_the_one_named(scripted):
    for score in scores_of(scripted, top_k=20, top_p=0.5, min_p=0.3):
        best = score.alternatives[0].logprob
        for rank, each in enumerate(score.alternatives):
            faint = each.logprob - best < math.log(0.3)
            assert each.removed_by in (["top_k"] if rank >= 20 else ["min_p"] if faint else ["top_p", None])


@pytest.mark.parametrize("settings", [{"top_k": 5, "banned_tokens": ["e "]}, {"mirostat": 2}, {"adaptive_target": 0.3}])
def test_asking_changes_no_token_and_others_are_told_nothing(scripted, settings):
    plain = scores_of(scripted, explain=False, max_length=200, **settings)
    explained = scores_of(scripted, max_length=200, **settings)
    assert [score.token for score in plain] == [score.token for score in explained]
    assert not causes(plain)
    assert not any(score.detours or score.final_logprob for score in plain)


def test_a_token_says_what_a_ban_took_back_at_its_place(scripted):
    scores = scores_of(scripted, "[[>a café au lait]]", banned_tokens=["unused", "CAFÉ au"], max_length=20)
    assert [score.detours for score in scores[:4]] == [[], [], [Detour("CAFÉ au", "café au")], []]
    assert (scores[2].alternatives[0].spelling, scores[2].alternatives[0].removed_by) == (b"c", "ban")
