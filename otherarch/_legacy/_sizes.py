"""The settings that every old model's GGUF states."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import gguf

from otherarch._legacy._container import OldFile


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
        adders = {bool: writer.add_bool, int: writer.add_uint32, float: writer.add_float32}
        for key, value in values.items():
            adders[type(value)](f"{writer.arch}.{key}", value)  # type: ignore[operator]
