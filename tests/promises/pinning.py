"""Pins: what was true of each public name when it was added, and whether it still is.

A surface maps (place, name) to facts. Its file has a line for each name, under the places where it holds.
"""

import json
import operator
from collections import defaultdict
from pathlib import Path

PINS = Path(__file__).parent / "pins"

# Facts that restrict what a caller may send, each with the test of (today's, the pinned) for being no stricter.
_RESTRICTIONS = {
    **dict.fromkeys(("from", "above", "shortest"), operator.le),
    **dict.fromkeys(("to", "below", "longest"), operator.ge),
    **dict.fromkeys(("takes", "one of"), lambda today, pinned: set(today) >= set(pinned)),
    "requires": lambda today, pinned: set(today) <= set(pinned),
    "pattern": operator.eq,
}


def _holds(fact, today, pinned):
    if fact in _RESTRICTIONS:
        return fact not in today or (fact in pinned and _RESTRICTIONS[fact](today[fact], pinned[fact]))
    return fact not in pinned or (fact in today and today[fact] == pinned[fact])


def broken(pinned, today):
    """A line for each change that could stop a program which was written against the pins."""
    problems = []
    for key, facts in pinned.items():
        if key not in today:
            problems.append(f"{key[0]}: {key[1]} is gone")
        elif not all(_holds(fact, today[key], facts) for fact in facts.keys() | today[key].keys()):
            problems.append(f"{key[0]}: {key[1]} was {json.dumps(facts)}, and is {json.dumps(today[key])}")
    # An earlier kcpp takes what it does not know in a stored record for damage, unless the format's version warns it.
    if any(place != "formats" and pinned.get((place, name)) != facts for (place, name), facts in today.items()):
        stale = [
            name for (place, name), facts in today.items() if place == "formats" and pinned.get((place, name)) == facts
        ]
        problems += [f"what is stored has changed, so {name} must grow" for name in stale]
    return problems


def as_text(surface):
    places = defaultdict(list)
    for (place, name), facts in sorted(surface.items()):
        places[f"{name}  {json.dumps(facts, sort_keys=True)}"].append(f"[{place}]")
    sections = defaultdict(list)
    for line, heading in places.items():
        sections[tuple(heading)].append(line)
    return "\n".join("\n".join([*heading, *lines, ""]) for heading, lines in sorted(sections.items()))


def from_text(text):
    surface = {}
    for section in text.split("\n\n"):
        lines = section.splitlines()
        places = [line[1:-1] for line in lines if line.startswith("[") and line.endswith("]")]
        for name, facts in (line.split("  ", 1) for line in lines[len(places) :]):
            surface |= {(place, name): json.loads(facts) for place in places}
    return surface


def pinned(name):
    path = PINS / f"{name}.txt"
    return from_text(path.read_text(encoding="utf-8")) if path.exists() else {}
