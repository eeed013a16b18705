"""Python functions that take part in writing a reply, as kcpp_hooks in expose.h.

Their arrays are Python's own, so one that is kept, as by a traceback, never points into freed memory.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

TokenArray: TypeAlias = "NDArray[np.int32]"
LogitArray: TypeAlias = "NDArray[np.float32]"


@dataclass(frozen=True)
class Hooks:
    processors: Sequence[Callable[[TokenArray, LogitArray], Any]] = ()  # each changes the logits, or returns others
    criteria: Sequence[Callable[[TokenArray, LogitArray], object]] = ()
    drafter: Callable[[TokenArray], Iterable[Any]] | None = None
    logits: "LogitArray | None" = None  # receives a row for each of the prompt's last tokens
    on_call: Callable[[], object] = bool  # comes first in each call, on the engine's thread

    def __bool__(self) -> bool:
        return bool(self.processors or self.criteria) or self.drafter is not None or self.logits is not None
