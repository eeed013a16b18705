"""The exact prompt, divided by where its text came from."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from kcpp.engine import media
from kcpp.engine.values import Chat
from kcpp.stories.prompt.assembly import Assembled
from kcpp.stories.prompt.counter import Counter
from kcpp.stories.prompt.parts import Part
from kcpp.stories.reading import Json


async def sections_of(assembled: Assembled, counter: Counter, read_before: Sequence[int]) -> list[Json]:
    """Their texts join to the prompt, and their tokens add up to its count. The engine last saw `read_before`."""
    prompt, parts = assembled.draft.prompt, assembled.draft.parts
    if isinstance(prompt, Chat):
        parts = _located(parts, await counter.model.render_chat(prompt))
    counts = await counter.counts([part.text for part in parts])
    if counts:  # a token may span two sections, and one may begin the prompt unseen
        counts[counts.index(max(counts))] += len(assembled.tokens) - sum(counts)
    pairs = zip(assembled.tokens, read_before, strict=False)
    shared = next((i for i, (now, then) in enumerate(pairs) if now != then), len(read_before))
    sections = []
    for part, tokens in zip(parts, counts, strict=True):
        reused = min(shared, tokens)
        sections.append(asdict(part) | {"text": media.shown(part.text), "tokens": tokens, "reused": reused})
        shared -= reused
    if assembled.suffix:
        after = Part("history", "Text after the marker", assembled.suffix)
        sections.append(asdict(after) | {"tokens": assembled.suffix_tokens, "reused": 0})
    return sections


def _located(parts: Sequence[Part], rendered: str) -> list[Part]:
    """What lies between two parts is the template's, unless it is blank or joins two messages."""
    located: list[Part] = []
    done = 0
    for part in parts:
        text = part.text.strip()  # as many templates do
        if not text or (start := _find(text, rendered, done)) < 0:
            continue
        between, done = rendered[done:start], start + len(text)
        if located and located[-1].kind == part.kind == "history":
            located[-1] = replace(part, text=located[-1].text + between + text)
            continue
        if between.strip() or (between and not located):
            located.append(Part("template", "Template", between))
        elif between:
            located[-1] = replace(located[-1], text=located[-1].text + between)
        located.append(replace(part, text=text))
    return [*located, Part("template", "Template", rendered[done:])] if rendered[done:] else located


def _find(text: str, rendered: str, start: int) -> int:
    """A short message such as "a" is also found inside the template's own words, so one that stands alone wins."""
    first = found = rendered.find(text, start)
    while 0 <= found < first + 400:
        if not (rendered[found - 1 : found].isalnum() or rendered[found + len(text) : found + len(text) + 1].isalnum()):
            return found
        found = rendered.find(text, found + 1)
    return first
