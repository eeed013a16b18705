"""The types of arguments."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from PIL.Image import Image
else:
    Image = Any  # most programs never need Pillow

TokenArray: TypeAlias = NDArray[np.int32]
FloatArray: TypeAlias = NDArray[np.float32]
Integer: TypeAlias = int | np.integer[Any]
Tokens: TypeAlias = Sequence[Integer] | NDArray[np.integer[Any]]
Prompt: TypeAlias = str | Tokens
Messages: TypeAlias = str | Sequence[Mapping[str, Any]]

LogitsProcessor: TypeAlias = Callable[[TokenArray, FloatArray], NDArray[np.floating[Any]] | Sequence[float] | None]
StoppingCriterion: TypeAlias = Callable[[TokenArray, FloatArray], object]
Drafter: TypeAlias = Callable[[TokenArray], Iterable[Integer] | NDArray[np.integer[Any]]]

Source: TypeAlias = str | os.PathLike[str]
MediaFile: TypeAlias = Source | bytes | Image
Tool: TypeAlias = Callable[..., object] | Mapping[str, Any]
AdapterChoice: TypeAlias = str | Sequence[str] | Mapping[str, float]
# Mappings are invariant in their keys, so a mapping from Source would refuse a dict[str, float].
AdapterSources: TypeAlias = Source | Sequence[Source] | Mapping[Any, float]
