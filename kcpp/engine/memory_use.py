"""How much memory a model takes and where, and the devices that could hold it. Sizes are in bytes."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class PlaceUse:
    name: str  # "RAM", or a device's
    description: str
    weights: int
    context: int
    compute: int
    companions: int  # a projector, a draft model and an embedding model
    available: int  # before loading; 0 if that is not known

    @property
    def total(self) -> int:
        return self.weights + self.context + self.compute + self.companions


@dataclass(frozen=True)
class MemoryEstimate:
    """`problem` says why the model does not fit and what would. `fitting_context` is then the most that does, or 0."""

    places: Sequence[PlaceUse] = ()
    context_size: int = 0
    pool_size: int = 0
    layers: int = 0
    gpu_layers: int = 0
    problem: str = ""
    fitting_context: int = 0

    @classmethod
    def from_json(cls, text: bytes) -> Self:
        fields = json.loads(text)
        return cls(**fields | {"places": tuple(PlaceUse(**place) for place in fields["places"])})

    def at(self, place: str) -> PlaceUse:
        return {each.name: each for each in self.places}[place]


@dataclass(frozen=True)
class Device:
    name: str
    description: str
    free: int
    total: int
