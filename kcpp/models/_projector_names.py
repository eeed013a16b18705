"""Which projector belongs to a model, as far as the files' names tell."""

import re
from collections.abc import Collection

# What one model's files differ in.
_VARIANT = re.compile(
    r"-\d{5}-of-\d{5}|\.gguf$|(?<![a-z0-9])(mmproj|model|ggml|ud|i1|[it]?q\d(_[a-z0-9]{1,3})*|b?fp?(16|32)|mxfp4(_moe)?)"
    r"(?![a-z0-9])"
)
_PRECISIONS = ("f16", "q8_0", "bf16", "f32")


def is_projector(name: str) -> bool:
    return "mmproj" in name.lower() and name.lower().endswith(".gguf") and not _file_of(name).startswith(".")


def best_first(projectors: Collection[str]) -> list[str]:
    def rank(name: str) -> tuple[int, str]:
        found = (re.search(rf"(?<![a-z0-9]){precision}", name.lower()) for precision in _PRECISIONS)
        return next((place for place, match in enumerate(found) if match), len(_PRECISIONS)), name

    return sorted(projectors, key=rank)


def projector_for(model: str, names: Collection[str]) -> str | None:
    """One with the model's name, or a start of it; or one with no name, if the files are all of one model."""
    base = _base_of(model)
    projectors = best_first(list(filter(is_projector, names)))
    if (converted := f"mmproj-{model}") in projectors:
        return converted
    others = {_base_of(name) for name in names if name.lower().endswith(".gguf") and "mmproj" not in name.lower()}
    fitting = [name for name in projectors if base.startswith(_base_of(name)) and (_base_of(name) or others <= {base})]
    return max(fitting, key=lambda name: len(_base_of(name)), default=None)


def _file_of(name: str) -> str:
    return name.rpartition("/")[2]


def _base_of(name: str) -> str:
    """Each word ends in a space, so that 1b is no start of 12b."""
    return "".join(f"{word} " for word in re.findall(r"[^\W_]+", _VARIANT.sub(" ", _file_of(name).lower())))
