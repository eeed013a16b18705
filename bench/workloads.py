"""The workloads, as requests that are the same for every server."""

from dataclasses import dataclass

from bench import texts
from bench.client import Request
from bench.measures import FIRST_TOKEN, READING, TOTAL, WRITING, Measure
from bench.prose import Writer

CONTEXT_TOKENS = 4096
TURN_TOKENS = 100
BRIEF_REPLY = 4  # tokens, where only the first is timed
ROLLS = 2  # each costs a server without reuse a whole cold read
SPEAKERS = ("Traveler:", "Narrator:")


@dataclass(frozen=True)
class Workload:
    name: str
    measures: tuple[Measure, ...]
    timed: tuple[Request, ...]
    setup: tuple[Request, ...] = ()  # sent first; the first of them is a cold read of a prompt like the timed ones
    restart_after_setup: bool = False
    together: bool = False


def _turns(writer: Writer, count: int) -> list[str]:
    return [writer.passage(TURN_TOKENS, SPEAKERS[index % 2]) for index in range(count)]


def _next_turn(*parts: str) -> Request:
    return Request("".join(parts) + SPEAKERS[0], BRIEF_REPLY)


def _cold() -> Workload:
    writer = Writer("cold")
    story = "".join(writer.passage(150) for _ in range(20))
    return Workload("cold", (READING, WRITING), (Request(story, 128),))


def _rolling(name: str, *, with_entry: bool) -> Workload:
    writer = Writer(name)
    card = writer.passage(400, "Setting:")
    turns = _turns(writer, 30 + 2 * ROLLS)
    first, *rest = (
        _next_turn(card, writer.passage(60, "Lore:") if with_entry else "", *turns[2 * roll : 2 * roll + 30])
        for roll in range(ROLLS + 1)
    )
    return Workload(name, (FIRST_TOKEN,), tuple(rest), setup=(first,))


def _switch() -> Workload:
    writer = Writer("switch")
    chats = ["".join([writer.passage(300), *_turns(writer, 12)]) for _ in range(3)]
    requests = []
    for _ in range(3):
        for index, chat in enumerate(chats):
            requests.append(_next_turn(chat))
            chats[index] += writer.passage(20, SPEAKERS[0])
    return Workload("switch", (FIRST_TOKEN,), tuple(requests[3:]), setup=tuple(requests[:3]))


def _resume() -> Workload:
    writer = Writer("resume")
    chat = "".join([writer.passage(400, "Setting:"), *_turns(writer, 26)])
    continued = _next_turn(chat, writer.passage(20, SPEAKERS[0]))
    return Workload("resume", (FIRST_TOKEN,), (continued,), setup=(_next_turn(chat),), restart_after_setup=True)


def _crowd() -> Workload:
    writer = Writer("crowd")
    system_prompt = writer.passage(1000, "Setting:")
    users = (Request(system_prompt + writer.passage(30, SPEAKERS[0]) + SPEAKERS[1], 64) for _ in range(8))
    return Workload("crowd", (TOTAL,), tuple(users), together=True)


WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload("short", (TOTAL,), (Request(texts.SHORT_PROMPT, 256),)),
        _cold(),
        _rolling("rolling", with_entry=False),
        _rolling("lore", with_entry=True),
        _switch(),
        _resume(),
        Workload("edit", (WRITING,), (Request(texts.EDIT_PROMPT, 150, greedy=True),)),
        _crowd(),
        Workload("json", (WRITING,), (Request(texts.JSON_PROMPT, 2048, greedy=True, schema=texts.RECORDS_SCHEMA),)),
    )
}

# Not timed: it gives a server something to do before its memory and its idle CPU are read.
FOOTPRINT = Workload("footprint", (), WORKLOADS["cold"].timed)
