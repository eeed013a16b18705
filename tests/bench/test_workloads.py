import ast
import re
from collections import Counter
from itertools import pairwise, takewhile

import pytest

from bench import texts
from bench.prose import LONGEST_REPEAT, Writer, estimate_tokens
from bench.workloads import CONTEXT_TOKENS, WORKLOADS


def prompts(name):
    return [request.prompt for request in WORKLOADS[name].setup + WORKLOADS[name].timed]


def shared_start(strings):
    columns = takewhile(lambda column: len(set(column)) == 1, zip(*strings, strict=False))
    return "".join(column[0] for column in columns)


def repeated_runs(text, length):
    words = re.findall(r"\w+", text.lower())
    runs = Counter(tuple(words[start : start + length]) for start in range(len(words) - length + 1))
    return [run for run, count in runs.items() if count > 1]


def test_prose_depends_on_its_seed_alone():
    assert Writer("a").passage(200) == Writer("a").passage(200) != Writer("b").passage(200)


def test_prose_repeats_no_long_run():
    writer = Writer("long")
    assert repeated_runs("".join(writer.passage(100) for _ in range(200)), LONGEST_REPEAT + 1) == []


@pytest.mark.parametrize("name", ["cold", "rolling", "lore", "switch", "resume", "crowd"])
def test_no_prompt_repeats_a_long_run(name):
    # A speaker's label can add one word to a run.
    assert [run for prompt in prompts(name) for run in repeated_runs(prompt, LONGEST_REPEAT + 2)] == []


@pytest.mark.parametrize(
    ("name", "tokens"),
    [("cold", 3000), ("rolling", 3400), ("lore", 3460), ("switch", 1520), ("resume", 3000), ("crowd", 1030)],
)
def test_prompts_have_their_stated_size_and_fit_the_context(name, tokens):
    for request in WORKLOADS[name].setup + WORKLOADS[name].timed:
        assert estimate_tokens(request.prompt) == pytest.approx(tokens, rel=0.03)
        assert estimate_tokens(request.prompt) * 1.15 + request.max_tokens < CONTEXT_TOKENS


@pytest.mark.parametrize(("name", "head"), [("rolling", 1), ("lore", 2)])
def test_each_roll_keeps_the_card_and_trades_two_turns(name, head):
    for before, after in pairwise(prompt.splitlines()[:-1] for prompt in prompts(name)):
        assert len(after) == head + 30
        assert after[0] == before[0]
        assert after[head:-2] == before[head + 2 :]
        assert not set(after[1:head] + after[-2:]) & set(before)


def test_switch_returns_to_three_different_chats():
    sent = prompts("switch")
    assert all(later.startswith(earlier) and later != earlier for earlier, later in zip(sent, sent[3:], strict=False))
    assert all(len(shared_start(pair)) < 30 for pair in pairwise(sent))


def test_resume_continues_the_chat():
    before, after = prompts("resume")
    assert after.startswith(before)
    assert after != before


def test_the_crowd_shares_its_system_prompt_and_no_more():
    assert len(set(prompts("crowd"))) == 8
    assert estimate_tokens(shared_start(prompts("crowd"))) == pytest.approx(1000, rel=0.02)


def test_the_function_to_edit_is_python_and_outlasts_the_reply():
    original, begun = re.findall(r"```python\n([^`]*)", texts.EDIT_PROMPT)
    ast.parse(original)
    assert original.replace("manifest", "loads").startswith(begun)
    assert estimate_tokens(original[len(begun) :]) > WORKLOADS["edit"].timed[0].max_tokens


def test_only_edit_and_json_are_greedy_and_only_json_may_end_early():
    bodies = {name: workload.timed[0].body(seed=1) for name, workload in WORKLOADS.items()}
    assert {name for name, body in bodies.items() if body["temperature"] == 0} == {"edit", "json"}
    assert {name for name, body in bodies.items() if not body["ignore_eos"]} == {"json"}
