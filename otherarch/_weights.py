"""A checkpoint's tensors, each accounted for: one that is missing, left over or misshapen means another model."""

from collections.abc import Mapping

from otherarch._errors import GET_A_GGUF, GET_IT_AGAIN, ConversionError
from otherarch._model import Tensor
from otherarch._safetensors import StoredTensor


class Weights:
    def __init__(self, stored: Mapping[str, StoredTensor]) -> None:
        self._left = dict(stored)

    def __contains__(self, stored_name: str) -> bool:
        return stored_name in self._left

    def names(self) -> list[str]:
        """Of the tensors that have not been taken."""
        return list(self._left)

    def take(self, stored_name: str, shape: tuple[int, ...]) -> StoredTensor:
        source = self._left.pop(stored_name, None)
        if source is None:
            raise ConversionError(f"the weights lack {stored_name}, which config.json implies. {GET_IT_AGAIN}")
        if source.shape != shape:
            raise ConversionError(
                f"{stored_name} has the shape {list(source.shape)}, but config.json implies {list(shape)}. "
                "Use the config.json that came with these weights."
            )
        return source

    def renamed(self, stored_name: str, name: str, shape: tuple[int, ...]) -> Tensor:
        """Take a tensor that needs nothing but its GGUF name."""
        return Tensor(name, shape, self.take(stored_name, shape).read)

    def ignore(self, *endings: str) -> None:
        """Drop buffers and other tensors that play no part in the converted model."""
        self._left = {name: tensor for name, tensor in self._left.items() if not name.endswith(endings)}

    def check_all_taken(self) -> None:
        if self._left:
            raise ConversionError(
                f"the weights hold {min(self._left)}, for which config.json has no place. {GET_A_GGUF}"
            )
