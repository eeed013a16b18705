"""What a file has to provide to make an architecture convertible. `_checkpoint.py` has the table of them."""

from abc import ABC, abstractmethod

import gguf

from otherarch._model import Model, Tensor
from otherarch._weights import Weights


class Architecture(ABC):
    """Built from a model's folder. That reads only settings files, so a refusal comes before weights are fetched."""

    gguf_name: str

    @abstractmethod
    def add_to(self, writer: gguf.GGUFWriter) -> None:
        """Write the model's settings and its vocabulary."""

    @abstractmethod
    def tensors(self, weights: Weights) -> list[Tensor]:
        """Take the model's tensors. Any that neither this nor `projector` takes or ignores is an error."""

    def projector(self, weights: Weights) -> Model | None:  # noqa: ARG002
        """The encoder of images or audio, which goes into a second file."""
        return None
