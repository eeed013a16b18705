"""Which lorebook entries a prompt gets."""

import collections
import contextlib
import random
import time
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import regex

from kcpp.stories.items import Entry, Lorebook
from kcpp.stories.prompt.cast import Cast
from kcpp.stories.reading import Json

_PATTERN = regex.compile(r"/(.+)/([gimsuy]*)", regex.DOTALL)
_FLAGS = {"i": regex.IGNORECASE, "m": regex.MULTILINE, "s": regex.DOTALL}
_DECORATOR = regex.compile(r"\A(?:\s*@@.*(?:\n|\Z))+")
_HUGE_REPEAT = regex.compile(r"\{\d{4}|\d\}\)+\{\d")  # compiling one has no time limit
_MOST_ROUNDS = 4
# A card from anywhere may hold a pattern that never ends.
_SECONDS_FOR_A_PATTERN = 0.25
_SECONDS_FOR_ALL_PATTERNS = 3


@dataclass
class Found:
    book_name: str
    book: Lorebook
    entry: Entry
    text: str
    key: str  # none for a constant entry
    tokens: int = 0
    included: bool = False

    @property
    def name(self) -> str:
        return self.entry.name or next(iter(self.entry.keys), "Entry")

    def as_json(self) -> Json:
        facts = {"key": self.key, "tokens": self.tokens, "included": self.included}
        return {"book": self.book_name, "name": self.name} | facts


def _plain(text: str) -> str:
    """Accents, spaces and apostrophes come in several forms that look alike."""
    return unicodedata.normalize("NFKC", text).replace("\u2019", "'")


class _Scan:
    def __init__(self, text: str, cast: Cast, deadline: float) -> None:
        self._text, self._cast, self._deadline = text, cast, deadline
        self._plain = _plain(text)
        self._folded = self._plain.casefold()

    def key_that_triggers(self, entry: Entry) -> str | None:
        key = next((key for key in entry.keys if self._has(key, entry)), None)
        if key is None or any(self._has(veto, entry) for veto in entry.veto_keys):
            return None
        met = [self._has(second, entry) for second in entry.secondary_keys if second.strip()]
        holds = {"any": any(met), "all": all(met), "none": not any(met), "not_all": not all(met)}[entry.logic]
        return key if holds or not met else None

    def _has(self, key: str, entry: Entry) -> bool:
        key = self._cast.expand(key) if "{{" in key else key.strip()
        if (written := _PATTERN.fullmatch(key)) and not _HUGE_REPEAT.search(key):
            flags = sum(flag for letter, flag in _FLAGS.items() if letter in written[2])
            seconds = max(min(_SECONDS_FOR_A_PATTERN, self._deadline - time.monotonic()), 0)
            with contextlib.suppress(regex.error, TimeoutError, RecursionError):
                return bool(regex.search(written[1], self._text, flags, timeout=seconds, concurrent=True))
        word, text = (_plain(key), self._plain) if entry.case_sensitive else (_plain(key).casefold(), self._folded)
        if not word or word not in text:
            return False
        return not entry.whole_words or bool(regex.search(rf"(?<!\w){regex.escape(word)}(?!\w)", text))


def triggered(cast: Cast, recent: Sequence[str]) -> list[Found]:
    """In the order of the books. `recent` is the messages or paragraphs so far.

    An entry's chance is drawn once for each turn, so a preview and a retry get the same lore.
    """
    deadline = time.monotonic() + _SECONDS_FOR_ALL_PATTERNS
    entries = [(name, book, entry) for name, book in cast.books for entry in book.entries if entry.enabled]
    found: dict[int, Found] = {}
    from_lore: list[str] = []
    for _ in range(_MOST_ROUNDS):
        scans: dict[int, _Scan] = {}
        added = []
        for index, (name, book, entry) in enumerate(entries):
            depths = (entry.scan_depth, book.scan_depth, cast.story.lore_scan_depth)
            if (depth := next(each for each in depths if each is not None)) not in scans:
                scans[depth] = _Scan("\n".join([*recent[-depth:], *from_lore]), cast, deadline)
            key = None if index in found else "" if entry.constant else scans[depth].key_that_triggers(entry)
            if (
                key is None
                or 100 * random.Random(f"{cast.story.id} {index} {len(recent)}").random() >= entry.probability
            ):
                continue
            if text := cast.expand(_DECORATOR.sub("", entry.content)):
                found[index] = Found(name, book, entry, text, key)
                added += [text] if book.recursive else []
        if not added:
            break
        from_lore += added
    return [found[index] for index in sorted(found)]


def spend_budget(found: Sequence[Found], budget: int) -> None:
    """Marks those that fit: constant entries first, and then by their order, the highest first."""
    spent: collections.Counter[int] = collections.Counter()
    for each in sorted(found, key=lambda each: (not each.entry.constant, -each.entry.order)):
        of_its_book = spent[id(each.book)] + each.tokens
        if spent.total() + each.tokens <= budget and of_its_book <= (each.book.token_budget or budget):
            each.included, spent[id(each.book)] = True, of_its_book
