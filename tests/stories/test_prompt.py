"""Macros, lore and assembly, with a tokenizer that gives a token for each character."""

import asyncio
import itertools

import pytest

from kcpp.stories.items import Item
from kcpp.stories.prompt import lore, macros
from kcpp.stories.prompt.assembly import Material, Target, assemble
from kcpp.stories.prompt.cast import Cast
from kcpp.stories.prompt.counter import Counter
from kcpp.stories.records import Node, Story
from tests.support.app_client import chain, node

REPLY = Node(**node("", role="assistant"), created=0)


class Letters:
    def __init__(self):
        self.tokenized = 0

    async def tokenize(self, text, as_prompt=False):
        self.tokenized += len(text)
        return list(map(ord, text))

    async def render_chat(self, chat):
        return "".join(f"<turn of {each['role']}>{each['content']}" for each in chat.messages)

    async def tokenize_chat(self, chat):
        return await self.tokenize(await self.render_chat(chat))


class Writer:
    def __init__(self, kind="chat", context=1000, items=(), **fields):
        self.story, self.items = Story(kind=kind, **fields), {item.id: item for item in items}
        self.model, self.cut = Letters(), {}
        self.target = Target(Counter(self.model, {}), context, 100, True, lambda chat: asyncio.sleep(0, chat), None)

    def prompt(self, *texts):
        path = [Node(**each | {"id": str(index)}, created=0) for index, each in enumerate(chain(*texts))]
        self.assembled = asyncio.run(assemble(Material(self.story, path, self.items, self.cut), REPLY, self.target))
        self.cut = self.assembled.cut
        return "".join(map(chr, self.assembled.tokens))


def book(*entries, **fields):
    return Item(id="book", kind="lorebook", name="Book", data={"entries": list(entries), **fields})


def triggered(item, *recent, **fields):
    cast = Cast.of(Story(id="story", kind="chat", lorebooks=["book"], **fields), {"book": item})
    return [each.text for each in lore.triggered(cast, recent)]


@pytest.mark.parametrize(
    ("text", "expanded"),
    [
        ("{{Char}}, <BOT>, {{ user }} and <user>", "Zoë, Zoë, A\\1 and A\\1"),
        ("{{description}}", "Zoë is tall"),
        ("a{{// b}}{{comment: c}}{{newline}}{{reverse:de}}\n{{trim}}\nf", "a\nedf"),
        ("{{random:a\\,b}} {{pick::{{char}}::{{char}}}} {{roll:3d1+2}} {{roll 1}}", "a,b Zoë 5 1"),
        ("{{unknown}} {{roll:many}} {x}", "{{unknown}} {{roll:many}} {x}"),
    ],
)
def test_macros(text, expanded):
    assert macros.expand(text, {"char": "Zoë", "user": "A\\1", "description": "{{char}} is tall"}, "") == expanded


def test_chance_in_a_macro_holds_for_a_story_and_a_macro_cannot_grow_without_bound():
    assert [len({macros.expand("{{roll:d1000}}", {}, seed) for seed in seeds}) for seeds in ("aaa", "abc")] == [1, 3]
    assert len(macros.expand("{{char}}", {"char": "{{char}}" * 2000}, "")) < 2 << 20


@pytest.mark.parametrize(
    ("entry", "holds"),
    [
        ({"keys": ["CAT"]}, True),
        ({"keys": ["CAT"], "case_sensitive": True}, False),
        ({"keys": ["cat"], "whole_words": True}, False),
        ({"keys": ["", "{{user}}", "cats"], "whole_words": True}, True),
        ({"keys": ["/C.TS?\\b/i"]}, True),
        ({"keys": ["Zoe\u0308\u2019s\u00a0dog"]}, True),
        ({"keys": ["/(/"]}, False),
        ({"keys": ["/(a|aa)+b$/"]}, False),
        ({"keys": ["cat"], "enabled": False}, False),
        ({"keys": ["cat"], "probability": 0}, False),
        ({"keys": ["cat"], "veto_keys": ["dog"]}, False),
        ({"keys": ["old"]}, False),
        ({"keys": ["old"], "scan_depth": 0}, True),
        ({"keys": [], "constant": True}, True),
        *[
            ({"keys": ["cat"], "secondary_keys": seconds, "logic": logic}, holds)
            for logic, results in {"any": "YYN", "all": "YNN", "none": "NNY", "not_all": "NYY"}.items()
            for seconds, holds in zip([["dog"], ["dog", "eel"], ["eel"]], map("Y".__eq__, results), strict=True)
        ],
    ],
)
def test_what_triggers_an_entry(entry, holds):
    recent = ("old news", "a" * 60 + "b Cats", "and Zoë's dog")
    assert triggered(book(entry | {"content": "Lore"}), *recent, lore_scan_depth=2) == ["Lore"] * holds


def test_lore_calls_up_lore_only_in_a_recursive_book():
    entries = ({"keys": ["oil"], "content": "From whales"}, {"keys": ["lamp"], "content": "@@depth 2\nBurns oil"})
    assert triggered(book(*entries), "lamp") == ["Burns oil"]
    assert triggered(book(*entries, recursive=True), "lamp") == ["From whales", "Burns oil"]


@pytest.mark.parametrize(("of_story", "of_book"), [(12, None), (0, 12)])
def test_the_budget_goes_to_constant_entries_and_then_by_order(of_story, of_book):
    entries = [
        {"keys": ["go"], "content": text, "order": order} for text, order in {"high": 9, "low!": 1, "mid!": 5}.items()
    ]
    lorebook = book(*entries, {"constant": True, "content": "ever", "order": 0}, token_budget=of_book)
    writer = Writer(items=[lorebook], lorebooks=["book"], lore_budget=of_story)
    assert writer.prompt("go") == "<turn of system>ever<turn of user>[mid!]\n\n[high]\n\ngo"
    assert [each.text for each in writer.assembled.lore if not each.included] == ["low!"]


def test_each_part_of_a_chat_has_its_place():
    card = {"description": "{{char}} is old.", "scenario": "A storm", "system_prompt": "Act. {{original}}"}
    card |= {"mes_example": "<START>\n{{char}}: Eh?", "post_history_instructions": "Be brief, {{char}}."}
    card["book"] = {"entries": [{"keys": ["lamp"], "content": "Lit", "position": "before_character"}]}
    items = [
        Item(id="zoe", kind="character", name="Zoë", data=card),
        book({"constant": True, "content": "Deep", "position": "depth", "depth": 9}),
    ]
    items.append(Item(id="ada", kind="persona", name="Ada", data={"description": "A sailor"}))
    fields = {"character": "zoe", "persona": "ada", "lorebooks": ["book"], "memory": "{{user}} is wet.", "note": "Slow"}
    start = (
        "<turn of system>Act. You are Zoë, talking with Ada. Stay in character, and write only Zoë's next message.\n\n"
    )
    rest = (
        "Zoë is old.\n\nScenario: A storm\n\nAbout Ada: A sailor\n\nAda is wet.\n\n"
        "An example of how Zoë speaks, which has not happened:\nZoë: Eh?"
        "<turn of user>[Deep]\n\nHi\n\n[Slow]<turn of assistant>Yes?<turn of user>"
    )
    end = "The lamp\n\n[Be brief, Zoë.]"
    assert Writer(items=items, **fields).prompt("Hi", "Yes?", "The lamp") == f"{start}{rest}[Lit]\n\n{end}"
    as_written = Writer(items=items, lore_place="as_written", **fields)
    assert as_written.prompt("Hi", "Yes?", "The lamp") == f"{start}Lit\n\n{rest}{end}"
    assert "example" not in Writer(context=400, items=items, **fields).prompt("Hi")


def test_each_part_of_a_story_has_its_place():
    fields = {
        "memory": "A coast.",
        "note": "Slow",
        "lorebooks": ["book"],
        "items": [book({"keys": ["4"], "content": "Four"})],
    }
    assert Writer("story", **fields).prompt("1\n\n2\n\n3", "\n\n4") == "A coast.\n\n1\n\n[Four]\n2\n\n[Slow]\n3\n\n4"
    wrapped = Writer("story", instruct=True, memory="A coast.").prompt("Once")
    assert wrapped.startswith("<turn of system>A coast.<turn of user>Write")
    assert wrapped.endswith("<turn of assistant>Once")


@pytest.mark.parametrize(("kind", "line"), [("chat", "Turn {}."), ("story", "Line {}.\n"), ("story", "Word{} ")])
def test_the_prompt_always_fits_and_its_start_seldom_moves(kind, line):
    writer, texts, starts = Writer(kind, context=4000, memory="Kept"), [line.format(i) for i in range(700)], []
    for length in range(501, 700, 4):
        prompt = writer.prompt(*texts[:length])
        assert 2500 < len(prompt) <= 3900
        assert ("Kept" in prompt, prompt.endswith(texts[length - 1])) == (True, True)
        starts.append(writer.assembled.oldest["dropped"])
    assert starts == sorted(starts)
    assert 2 <= len(set(starts)) <= 15
    assert kind != "chat" or all(start % 2 == 0 for start in starts)


def test_a_storys_start_stays_when_earlier_text_is_edited_and_goes_back_when_there_is_room():
    writer, lines = Writer("story"), [f"Line {i}.\n" for i in range(200)]
    before = writer.prompt(*lines)
    assert writer.prompt("A new opening 😀\n", *lines[5:], "More") == before + "More"
    assert writer.prompt(*lines[:140]).count("\n") > 70


@pytest.mark.parametrize("kind", ["chat", "story"])
def test_only_the_end_of_a_long_history_is_tokenized_and_only_once(kind):
    texts = [f"{i} {'word ' * 40}\n" for i in range(5001)]
    writer = Writer(kind, context=8000)
    costs = [0]
    for length in (4999, 5001):
        writer.prompt(*texts[:length])
        costs.append(writer.model.tokenized)
    first, second = (b - a for a, b in itertools.pairwise(costs))
    assert (first < 4 * 8000, second < 1.1 * 8000) == (True, True)
