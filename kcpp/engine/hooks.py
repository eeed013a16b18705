"""Python functions that take part in writing a reply.

They run on the model's own thread, so the whole batch waits for them. Each gets the prompt and the reply so far as a
read-only array, which stays as it is and may be kept. It never holds a draft. The array of logits is written over for
each token.

A ban can take back tokens that one has seen. If it has a method `rewind(length)`, that is then called before its next
call, with the number of first tokens that still stand.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

TokenArray: TypeAlias = "NDArray[np.int32]"
LogitArray: TypeAlias = "NDArray[np.float32]"

# Before each token, after guidance and before bans, grammar and samplers. Changes the logits, or returns others.
LogitsProcessor: TypeAlias = Callable[[TokenArray, LogitArray], "LogitArray | Sequence[float] | None"]
# After each token that does not end the reply anyway, with the processed logits that it was drawn from. True ends it.
StoppingCriterion: TypeAlias = Callable[[TokenArray, LogitArray], object]
# Before each step in which the batch only writes. Its guesses at the next tokens replace the engine's own.
Drafter: TypeAlias = Callable[[TokenArray], "Iterable[int] | TokenArray"]


@dataclass(frozen=True)
class Hooks:
    processors: Sequence[LogitsProcessor] = ()
    criteria: Sequence[StoppingCriterion] = ()
    drafter: Drafter | None = None

    def __bool__(self) -> bool:
        return bool(self.processors or self.criteria) or self.drafter is not None
