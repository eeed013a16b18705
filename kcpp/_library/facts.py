"""A model's properties."""

import functools
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any

from kcpp._library.asking import Asker
from kcpp._library.results import SpecialTokens
from kcpp.models import GgufFile, LongList


def special_tokens_of(native: Mapping[str, Any]) -> SpecialTokens:
    singles = ("bos", "eos", "eot", "newline", "separator", "padding", "mask", "fim_prefix", "fim_middle", "fim_suffix")
    tokens = {name: native[name] if native.get(name, -1) >= 0 else None for name in singles}
    return SpecialTokens(**tokens, ends=frozenset(native["ends"]), adds_bos=native["adds_bos"])


class Facts:
    _asker: Asker
    _file: GgufFile
    _special_tokens: SpecialTokens

    @property
    def name(self) -> str:
        return self._asker.name

    @property
    def path(self) -> Path:
        """The GGUF file that is loaded."""
        return self._file.path

    @functools.cached_property
    def metadata(self) -> Mapping[str, Any]:
        """The file's values by key, without lists of more than eight items, such as the vocabulary."""
        values = {}
        for key, value in self._file.metadata.items():
            if not isinstance(value, LongList):
                values[key] = value
            elif len(value.start) == value.length:
                values[key] = tuple(value.start)
        return MappingProxyType(values)

    @property
    def special_tokens(self) -> SpecialTokens:
        return self._special_tokens

    @property
    def embedding_size(self) -> int:
        return int(self._file.setting("embedding_length") or 0)

    @property
    def chat_template(self) -> str:
        """The Jinja that `load` was given, or else the file's. Empty if it has none."""
        return self._asker.chat_template or self._asker.info.chat_template

    @property
    def takes_images(self) -> bool:
        return self._asker.info.vision

    @property
    def takes_audio(self) -> bool:
        return self._asker.info.audio

    @property
    def devices(self) -> str:
        """What computes, in words."""
        return self._asker.info.devices

    @property
    def architecture(self) -> str:
        return self._asker.info.architecture

    @property
    def quantization(self) -> str:
        return self._asker.info.quantization

    @property
    def parameters(self) -> int:
        return self._asker.info.parameters

    @property
    def layers(self) -> int:
        """With the output layer, as `gpu_layers` counts."""
        return self._asker.info.layers

    @property
    def vocabulary_size(self) -> int:
        return self._asker.info.vocabulary_size

    @property
    def trained_context(self) -> int:
        return self._asker.info.trained_context

    @property
    def context_size(self) -> int:
        return self._asker.info.context_size

    @property
    def parallel_requests(self) -> int:
        return self._asker.info.parallel_requests

    @property
    def threads(self) -> int:
        return self._asker.info.threads

    @property
    def gpu_layers(self) -> int:
        return self._asker.info.gpu_layers
