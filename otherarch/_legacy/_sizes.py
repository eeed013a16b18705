"""The settings that every old model's GGUF states."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import gguf
from gguf import GGUFValueType as ValueType

from otherarch._legacy._container import OldFile

_VALUE_TYPES = {bool: ValueType.BOOL, int: ValueType.UINT32, float: ValueType.FLOAT32}


@dataclass(frozen=True)
class Sizes:
    old: OldFile
    inner_width: int
    # By key, after the architecture's name. These win over the header.
    others: Mapping[str, int | float | bool] = field(default_factory=dict)

    def add_to(self, writer: gguf.GGUFWriter) -> None:
        header = self.old.header
        # The architecture may be only the one that computes alike, as phi2 does for GPT-J.
        writer.add_string("otherarch.family", self.old.family)
        values = {
            "context_length": header.context,
            "embedding_length": header.width,
            "block_count": header.layers,
            "feed_forward_length": self.inner_width,
            "attention.head_count": header.heads,
            **self.others,
        }
        for key, value in values.items():
            writer.add_key_value(f"{writer.arch}.{key}", value, _VALUE_TYPES[type(value)])
