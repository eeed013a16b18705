"""The benchmark's fixed texts."""

from typing import Any

WARM_UP = "Good morning."

SHORT_PROMPT = "This is the story of the last ferry of the season, and of the stranger who came aboard.\n"

_FUNCTION = '''def plan_crossings(bookings, capacity, tide_table):
    """Assigns each booking to the earliest ferry that has room for it."""
    manifest = {}
    refused = []
    for booking in sorted(bookings, key=lambda entry: entry.created):
        for departure in tide_table.departures(booking.day):
            aboard = manifest.get(departure, [])
            weight = sum(vehicle.weight for vehicle in aboard)
            if departure.depth < booking.vehicle.clearance:
                continue
            if weight + booking.vehicle.weight <= capacity:
                manifest[departure] = aboard + [booking.vehicle]
                break
        else:
            refused.append(booking.customer)
    if len(refused) > len(bookings) / 2:
        raise ValueError(f"only {len(manifest)} crossings are possible today")
    busiest = max(manifest, key=lambda departure: len(manifest[departure]))
    return manifest, refused, busiest
'''

# The reply is begun for the model, so that even a small one prints the function instead of talking about it.
# It stops before the line break, which vocabularies join to the next line's indentation.
EDIT_PROMPT = (
    f"```python\n{_FUNCTION}```\n\n"
    "Here is the same function, with `manifest` renamed to `loads` and nothing else changed:\n\n"
    f"```python\n{_FUNCTION.partition('manifest')[0]}loads = {{}}"
)

JSON_PROMPT = "The ferry's ten passengers as JSON, with the name, home town, age, ticket and luggage of each:\n"

RECORD_COUNT = 10
RECORD_FIELDS: dict[str, Any] = {
    "name": {"type": "string", "maxLength": 24},
    "home_town": {"type": "string", "maxLength": 24},
    "age": {"type": "integer", "minimum": 1, "maximum": 99},
    "ticket": {"enum": ["single", "return", "season"]},
    "has_luggage": {"type": "boolean"},
}
RECORDS_SCHEMA: dict[str, Any] = {
    "type": "array",
    "minItems": RECORD_COUNT,
    "maxItems": RECORD_COUNT,
    "items": {
        "type": "object",
        "properties": RECORD_FIELDS,
        "required": list(RECORD_FIELDS),
        "additionalProperties": False,
    },
}

# New text, with nothing to copy from, in SmolLM2's chat format.
_CHAT = "<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"
CODE_PROMPT = _CHAT.format(
    "Write a Python class for a ferry's timetable, with methods to add, cancel and find departures."
)
ESSAY_PROMPT = _CHAT.format("Explain in a few paragraphs why there are tides, and how they affect a ferry service.")
