"""Changes one value of a JSON text. Changed bytes alone would seldom get past the syntax."""

import json

_ODD = [None, True, 0, -1, 1, 1.5, 1e308, 2**31, 2**63, -(2**63), 10**30, "", " ", "0", "-1", "1e999", "nan", "/", "\0"]
_ODD += ["\ud800", "é" * 300, "{{", "/(/", "²", [], {}, [None], [[]], [{}], [""], [0], {"": None}, {"0": {}}]


def _places(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in list(keys)[:40]:
        yield value, key
        yield from _places(value[key])


def mutated(data, random):
    """None if `data` is no JSON with something in it."""
    try:
        value = json.loads(data)
        holder, key = random.choice(places := list(_places(value)))
    except (ValueError, IndexError, RecursionError):
        return None
    other, other_key = random.choice(places)
    match random.randrange(6):
        case 0:
            del holder[key]
        case 1:
            holder[key] = json.loads(json.dumps(other[other_key]))
        case 2 if isinstance(holder, dict):
            holder[str(other_key)] = random.choice(_ODD)
        case _:
            holder[key] = random.choice(_ODD)
    return json.dumps(value).encode()
