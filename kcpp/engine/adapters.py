"""LoRAs and control vectors: those that a model has loaded, and how a request picks among them."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from kcpp._errors import RequestError
from kcpp._settings import INT32_MAX, Settings

AdapterKind = Literal["lora", "control_vector"]
KIND_TITLES: dict[AdapterKind, str] = {"lora": "LoRA", "control_vector": "control vector"}
MOST_SCALE = 1000


def checked_layers(layers: Sequence[int]) -> tuple[int, int]:
    if len(layers) != 2 or not 0 <= layers[0] <= layers[1] <= INT32_MAX or layers[1] < 1:
        raise ValueError("should be a first and a last layer, in that order, and the last at least 1")
    return layers[0], layers[1]


Scale = Annotated[float, Field(ge=-MOST_SCALE, le=MOST_SCALE)]
Layers = Annotated[tuple[int, ...], AfterValidator(checked_layers)]


@dataclass(frozen=True)
class Adapter:
    """`scale` and `layers` are for requests that do not say. At 0, only requests that ask for it get it."""

    id: int
    name: str
    path: Path
    kind: AdapterKind = "lora"
    scale: float = 1.0
    layers: tuple[int, ...] | None = None  # a control vector's first and last


def unused_name(wanted: str, others: Sequence[Adapter]) -> str:
    names = itertools.chain([wanted], (f"{wanted}-{number}" for number in itertools.count(2)))
    return next(name for name in names if all(name != other.name for other in others))


class AdapterChoice(Settings):
    """A loaded adapter, by its id or its name. A bare name stands for itself at scale 1."""

    id: int | None = None
    name: str | None = None
    scale: Scale = 1.0
    layers: Layers | None = None

    @model_validator(mode="before")
    @classmethod
    def _a_name_alone(cls, given: Any) -> Any:
        return {"name": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if self.id is None and self.name is None:
            raise ValueError("should have an id or a name")
        return self

    def among(self, loaded: Sequence[Adapter], field: str) -> Adapter:
        """With this scale and these layers."""
        for each in loaded:
            if self.id in (None, each.id) and self.name in (None, each.name):
                if self.layers and each.kind == "lora":
                    raise RequestError("a LoRA takes no layers; only a control vector does", field)
                return replace(each, scale=self.scale, layers=self.layers or each.layers)
        wanted = ", ".join(
            f"{key} {value!r}" for key, value in (("id", self.id), ("name", self.name)) if value is not None
        )
        offered = ", ".join(f"{each.name} (id {each.id})" for each in loaded) or "none"
        raise RequestError(f"nothing with the {wanted} is loaded. These are: {offered}", field)


class AdapterSettings(Settings):
    lora: list[AdapterChoice] | None = Field(None, max_length=256)
    """The LoRAs for this request, as `[{"id": 0, "scale": 0.5}]` or by `name`. Those not listed are off."""
    control_vectors: list[AdapterChoice] | None = Field(None, max_length=256)
    """Likewise, and each may have `layers`, a first and a last. Without either field, the server's defaults apply."""

    def adapters_among(self, loaded: Sequence[Adapter]) -> list[Adapter]:
        applied: list[Adapter] = []
        for kind, field in (("lora", "lora"), ("control_vector", "control_vectors")):
            of_kind, choices = [each for each in loaded if each.kind == kind], getattr(self, field)
            applied += of_kind if choices is None else [choice.among(of_kind, field) for choice in choices]
        return [each for each in applied if each.scale]
