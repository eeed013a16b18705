"""The adapters to start with, in KoboldCpp's spellings and llama.cpp's."""

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import field_validator

from kcpp._errors import RequestError
from kcpp._settings import Flag, InputFile, Settings
from kcpp.engine.adapters import MOST_SCALE, AdapterKind, Scale, checked_layers

_GROUP = "adapters"


@dataclass(frozen=True)
class NamedAdapter:
    source: str
    kind: AdapterKind
    scale: float
    layers: tuple[int, ...] | None = None


class AdapterFlags(Settings):
    lora: Annotated[list[str], Flag("--lora", _GROUP, "FILE"), InputFile()] = []  # noqa: RUF012
    """LoRAs to apply: GGUF files, PEFT folders, URLs or hf:OWNER/REPO."""
    scales: Annotated[list[Scale], Flag("--loramult", _GROUP, "X")] = [1.0]  # noqa: RUF012
    """Their scales: one for all, or one for each. At 0, only requests that ask for it get it. Default: 1."""
    lora_scaled: Annotated[list[str], Flag("--lora-scaled", _GROUP, "FILE:X")] = []  # noqa: RUF012
    """More LoRAs, each with its scale."""
    unapplied: Annotated[bool, Flag("--lora-init-without-apply", _GROUP)] = False
    """Load every LoRA at scale 0."""
    vectors: Annotated[list[str], Flag("--control-vector", _GROUP, "FILE"), InputFile()] = []  # noqa: RUF012
    """Control vectors to apply."""
    vectors_scaled: Annotated[list[str], Flag("--control-vector-scaled", _GROUP, "FILE:X")] = []  # noqa: RUF012
    """More control vectors, each with its scale."""
    layers: Annotated[list[int], Flag("--control-vector-layer-range", _GROUP)] = []  # noqa: RUF012
    """The first and the last layer that control vectors apply to. Default: all."""

    @field_validator("scales", mode="before")
    @classmethod
    def _one_is_a_list(cls, scales: Any) -> Any:
        return scales if isinstance(scales, list) else [scales]

    @field_validator("layers")
    @classmethod
    def _is_a_range(cls, layers: list[int]) -> list[int]:
        return layers and list(checked_layers(layers))

    def check(self) -> None:
        self.named()

    def named(self) -> list[NamedAdapter]:
        """In the order of their ids."""
        files = list(_entries(self.lora))
        if files and len(self.scales) not in (1, len(files)):
            raise RequestError(f"has {len(self.scales)} scales, for the {len(files)} files of --lora", "scales")
        loras = [*zip(files, self.scales * len(files), strict=False), *_scaled(self.lora_scaled, "lora_scaled")]
        vectors = [*((each, 1.0) for each in _entries(self.vectors)), *_scaled(self.vectors_scaled, "vectors_scaled")]
        return [
            *(NamedAdapter(source, "lora", 0.0 if self.unapplied else scale) for source, scale in loras),
            *(NamedAdapter(source, "control_vector", scale, tuple(self.layers) or None) for source, scale in vectors),
        ]


def _entries(values: Sequence[str]) -> Iterator[str]:
    """llama.cpp lists files with commas, which a file's own name may hold too."""
    for value in values:
        paths = (os.path.expanduser(each) for each in (value, value.rpartition(":")[0]))  # noqa: PTH111
        yield from filter(None, [value] if "://" in value or any(map(os.path.exists, paths)) else value.split(","))


def _scaled(values: Sequence[str], field: str) -> Iterator[tuple[str, float]]:
    """FILE:X, or FILE X as llama.cpp once had it."""
    entries = _entries(values)
    for entry in entries:
        source, _, text = entry.rpartition(":")
        if not source or math.isnan(_number(text)):
            source, text = entry, next(entries, "")
        if not abs(_number(text)) <= MOST_SCALE:
            raise RequestError(f"{source} needs a scale from -{MOST_SCALE} to {MOST_SCALE}, as in {source}:0.5", field)
        yield source, _number(text)


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
