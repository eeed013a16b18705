from dataclasses import dataclass
from typing import Literal

PartKind = Literal[
    "template", "system", "character", "persona", "memory", "examples", "lore", "history", "note", "instructions"
]


@dataclass(frozen=True)
class Part:
    kind: PartKind
    label: str
    text: str


@dataclass(frozen=True)
class Insert:
    """A part that goes `depth` messages or paragraphs before the end."""

    depth: int
    part: Part
