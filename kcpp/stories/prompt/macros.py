"""The {{macros}} of character cards. One that is not known stays as it is."""

import datetime
import random
import re
from collections.abc import Mapping

_INNERMOST = re.compile(r"\{\{([^{}]*)\}\}")
_OLD_NAME = re.compile(r"<(bot|char|user)>", re.IGNORECASE)
_TRIM = re.compile(r"(?<!\n)\n*\{\{trim\}\}\n*", re.IGNORECASE)
_DICE = re.compile(r"(?:(\d{1,2})?d)?([1-9]\d{0,8})([+-]\d{1,9})?", re.IGNORECASE)
_DATES = {"date": "%B %d, %Y", "isodate": "%Y-%m-%d", "weekday": "%A", "time": "%H:%M", "isotime": "%H:%M"}
_DEEPEST = 3
_MOST_GROWTH = 1 << 20


def expand(text: str, values: Mapping[str, str], seed: str) -> str:
    """Chance depends only on `seed` and the macro, so that a story's prompt stays the same from turn to turn."""
    room = _MOST_GROWTH  # a description may name itself

    def replace(match: re.Match[str]) -> str:
        nonlocal room
        found = _value_of(match[1].strip(), values, f"{seed} {match.start()} {match[1]}")
        if found is None or len(found) > room:
            return match[0]
        room -= len(found)
        return found

    for _ in range(_DEEPEST):
        text = _OLD_NAME.sub(lambda old: "{{user}}" if old[1].lower() == "user" else "{{char}}", text)
        text = _INNERMOST.sub(replace, text)
    return _TRIM.sub("", text)


def _value_of(macro: str, values: Mapping[str, str], seed: str) -> str | None:
    if (plain := macro.lower()) in values:
        return values[plain]
    if plain in _DATES:
        return datetime.datetime.now().strftime(_DATES[plain])
    if macro.startswith("//"):
        return ""
    name, _, argument = re.sub(r"^(\w+)\s*(::?|\s)", r"\1:", macro).partition(":")
    match name.lower():
        case "comment" | "hidden_key" | "noop":
            return ""
        case "newline":
            return "\n"
        case "reverse":
            return argument[::-1]
        case "random" | "pick":
            options = argument.split("::") if "::" in argument else re.split(r"(?<!\\),", argument)
            return random.Random(seed).choice(options).replace("\\,", ",").strip()
        case "roll" if dice := _DICE.fullmatch(argument.strip()):
            chance = random.Random(seed)
            return str(sum(chance.randint(1, int(dice[2])) for _ in range(int(dice[1] or 1))) + int(dice[3] or 0))
    return None
