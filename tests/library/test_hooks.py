import itertools

import numpy as np
import pytest

import kcpp


def forcing(model, text):
    wanted = itertools.cycle(model.tokenize(text))

    def force(tokens, logits):
        logits[next(wanted)] = 1000

    return force


def test_processors_run_in_order_and_may_return_new_logits(scripted):
    def shifted(tokens, logits):
        return np.roll(logits, 1)

    assert scripted.complete("x", logits_processors=[forcing(scripted, "ax"), shifted], max_tokens=4).text == "byby"


def test_a_processor_sees_the_prompt_and_the_reply_so_far(scripted):
    seen = []
    reply = scripted.complete("[[abab abab abab]]", logits_processors=[lambda tokens, _: seen.append(tokens)])
    whole = [*scripted.tokenize("[[abab abab abab]]", add_bos=True), *reply.tokens]
    assert [tokens.tolist() for tokens in seen] == [whole[:end] for end in range(reply.usage.prompt_tokens, len(whole))]
    assert not seen[0].flags.writeable


def test_after_a_ban_rewinds_a_processor_sees_fewer_tokens(scripted):
    seen = []
    hooks = [lambda tokens, _: seen.append(len(tokens))]
    scripted.complete("[[a horrible end]]", banned_strings=["horrible"], logits_processors=hooks, max_tokens=20)
    assert any(later < earlier for earlier, later in itertools.pairwise(seen))


def test_a_criterion_ends_the_reply_with_its_token(scripted):
    (comma,) = scripted.tokenize(",")
    reply = scripted.complete("[[one, two]]", stopping_criteria=[lambda tokens, _: tokens[-1] == comma])
    assert (reply.text, reply.finish_reason) == ("one,", "stop")


def test_a_drafter_changes_only_the_speed(scripted):
    plain = scripted.complete("x", max_tokens=60, temperature=0, cache_prompt=False)
    start = plain.usage.prompt_tokens
    right = scripted.complete(
        "x", max_tokens=60, temperature=0, drafter=lambda fed: plain.tokens[len(fed) - start :][:8]
    )
    wrong = scripted.complete("x", max_tokens=60, temperature=0, drafter=lambda _: scripted.tokenize("####"))
    assert right.text == wrong.text == plain.text
    assert right.usage.accepted_drafts > 30
    assert wrong.usage.drafted_tokens > wrong.usage.accepted_drafts


@pytest.mark.parametrize("keyword", ["logits_processors", "stopping_criteria", "drafter"])
def test_an_exception_fails_only_its_own_request(scripted, keyword):
    def fail(*_):
        raise KeyError("mine")

    other = scripted.stream("y", max_tokens=50)
    with pytest.raises(KeyError, match="mine"):
        scripted.complete("x", max_tokens=20, **{keyword: fail})
    assert len(other.reply().tokens) == 50


@pytest.mark.parametrize(
    "hooks",
    [
        {"logits_processors": [lambda _, logits: logits[:5]]},
        {"logits_processors": [lambda _, logits: logits * np.nan]},
        {"drafter": lambda _: [10**6]},
        {"drafter": lambda _: ["a"]},
    ],
)
def test_a_bad_result_is_an_error(scripted, hooks):
    with pytest.raises(kcpp.KcppError):
        scripted.complete("x", max_tokens=20, **hooks)
    assert scripted.complete("[[fine]]").text == "fine"


@pytest.mark.parametrize("call", [lambda m: m.complete("y"), lambda m: m.save_state(), lambda m: m.stepper().feed("y")])
def test_a_hook_cannot_wait_for_its_own_model(scripted, call):
    with pytest.raises(kcpp.RequestError, match="cannot wait for that same model"):
        scripted.complete("x", logits_processors=[lambda *_: call(scripted)])


@pytest.mark.parametrize("method", ["abort", "close"])
def test_a_hook_may_abort_or_close(scripted, method):
    assert (
        scripted.complete("x", logits_processors=[lambda *_: getattr(scripted, method)()]).finish_reason == "cancelled"
    )


def test_stop_iteration_from_a_hook_does_not_pass_for_the_end_of_a_stream(scripted):
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(scripted.stream("x", logits_processors=[lambda *_: next(iter(()))]))


@pytest.mark.parametrize("value", [-np.inf, np.nan, np.finfo("f").min])
def test_logits_that_leave_no_token_are_the_callers_fault(scripted, value):
    with pytest.raises(kcpp.RequestError, match=r"^logits_processors: left no token"):
        scripted.complete("x", logits_processors=[lambda _, logits: logits.fill(value)])
    stepper = scripted.stepper()
    stepper.feed("x")
    stepper.logits.fill(value)
    with pytest.raises(kcpp.RequestError, match="no token to draw"):
        stepper.sample()


@pytest.mark.parametrize("keyword", ["logits_processors", "stopping_criteria", "drafter"])
def test_an_async_function_is_refused(scripted, keyword):
    async def later(*_):
        pass

    with pytest.raises(kcpp.RequestError, match=f"^{keyword}: cannot be async"):
        scripted.complete("x", **{keyword: later})
