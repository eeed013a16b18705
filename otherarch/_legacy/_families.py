"""From an old file to a model, whichever family it is of."""

from dataclasses import replace
from pathlib import Path

from otherarch._errors import ConversionError
from otherarch._legacy._blocks import Generation
from otherarch._legacy._container import OldFile, read_old_file
from otherarch._legacy._gguf_v1 import read_gguf_v1
from otherarch._legacy._gpt import read_gpt2, read_gptj, read_mpt, read_neox
from otherarch._legacy._llama import read_llama
from otherarch._legacy._rwkv import read_rwkv
from otherarch._model import Model

_READERS = {
    "LLaMA": read_llama,
    "GPT-2": read_gpt2,
    "GPT-J": read_gptj,
    "GPT-NeoX": read_neox,
    "MPT": read_mpt,
    "RWKV": read_rwkv,
}
_A, _B, _C = Generation.ADJACENT, Generation.SPLIT, Generation.MODERN
# KoboldCpp's numbers for the versions of each family.
_VERSIONS: dict[str, dict[int, Generation | None]] = {
    "LLaMA": {1: _A, 2: _A, 3: _A, 4: _B, 5: _C},
    "GPT-J": {100: _A, 101: _A, 102: _A, 103: _B, 104: _C},
    "GPT-2": {200: _A, 201: _A, 202: _B, 203: _C},
    "RWKV": {300: _A, 301: _C},
    "GPT-NeoX": {400: _A, 401: _A, 402: _A, 403: _B, 404: _B, 405: _C, 406: _C},
    "MPT": {500: None},
}
_SEQUENTIAL_NEOX = (402, 404, 406)


def read_legacy(path: Path, forced_version: int) -> Model:
    with path.open("rb") as file:
        if file.read(4) == b"GGUF":
            return read_gguf_v1(path)
    old = _as_version(path, forced_version) if forced_version else read_old_file(path)
    return _READERS[old.family](old)


def _as_version(path: Path, version: int) -> OldFile:
    """For what neither header nor structure tells: the order of nibbles, and NeoX's kind of layer."""
    try:
        old = read_old_file(path, next((each[version] for each in _VERSIONS.values() if version in each), None))
    except ConversionError as error:
        read_old_file(path)
        raise ConversionError(f"it is not of version {version}. Leave the version out, and it is detected.") from error
    if version not in _VERSIONS[old.family]:
        choices = ", ".join(map(str, _VERSIONS[old.family]))
        raise ConversionError(f"it is {old.family}, whose versions are {choices}, not {version}.")
    if old.family == "GPT-NeoX":
        old.header = replace(old.header, parallel=version not in _SEQUENTIAL_NEOX)
    return old
