"""Which files of a repository a name means."""

import fnmatch
import re
from dataclasses import dataclass

import otherarch
from kcpp._errors import ModelError
from kcpp.models._gguf_file import part_names
from kcpp.models._hub_listing import HubFile, Listing
from kcpp.models._hub_source import HubSource

# The usual balance of size and quality first, then its nearest neighbours.
_PREFERRED_QUANTS = ("Q4_K_M", "Q4_K_S", "IQ4_XS", "Q4_0", "Q5_K_M", "Q5_K_S", "Q6_K", "Q8_0", "F16", "BF16")
_NAMES_SHOWN = 12


@dataclass(frozen=True)
class GgufChoice:
    parts: list[HubFile]


@dataclass(frozen=True)
class SafetensorsChoice:
    repository: str
    settings: list[HubFile]
    weights: list[HubFile]
    output_type: str


def choose(source: HubSource, listing: Listing) -> GgufChoice | SafetensorsChoice:
    """A ready-made GGUF if one fits the name, and otherwise safetensors to convert."""
    ggufs = sorted({part_names(path)[0] for path in listing.files if path.lower().endswith(".gguf")})
    models = [path for path in ggufs if "mmproj" not in path.lower()]
    if source.file and source.file not in listing.files and set("*?[") & set(source.file):
        return _whole_model(source, listing, _matching_pattern(source, source.file, listing, models))
    if source.file:
        may_be_old = source.file in listing.files and source.file.lower().endswith(".bin")
        if part_names(source.file)[0] not in ggufs and not may_be_old:
            raise ModelError(f"{source.label} has no GGUF file {source.file}. {_how_to_name(source, models)}")
        return _whole_model(source, listing, source.file)

    top_level = [path for path in listing.files if "/" not in path]
    weights = otherarch.weight_files(top_level)
    matching = _with_quant(models, source.quant) if source.quant else _preferred(models)
    if len(matching) == 1:
        return _whole_model(source, listing, matching[0])
    if matching:
        raise ModelError(f"{source.label} has several models that fit. {_how_to_name(source, matching)}")

    output_type = source.quant or otherarch.usual_output_type(top_level)
    if weights and output_type in otherarch.OUTPUT_TYPES:
        settings = [listing.files[name] for name in otherarch.settings_files(listing.files)]
        return SafetensorsChoice(listing.repository, settings, [listing.files[name] for name in weights], output_type)
    if models:
        raise ModelError(f"{source.label} has no {source.quant} file. {_how_to_name(source, models)}")
    if weights:
        raise ModelError(
            f"{source.label} holds safetensors, which cannot be converted to {output_type}. "
            f"Choose one of {', '.join(otherarch.OUTPUT_TYPES)}, or a repository of GGUF files. "
            f"`kcpp {source.label} --convert FILE.gguf --quantize TYPE` writes other types."
        )
    raise ModelError(f"{source.label} holds no GGUF or safetensors model. Look for a GGUF repository of this model.")


def _matching_pattern(source: HubSource, pattern: str, listing: Listing, models: list[str]) -> str:
    """In any folder and any case. A split model counts once, and a projector only if nothing else fits."""
    spellings = {path: (path.lower(), path.lower().rpartition("/")[2]) for path in listing.files}
    found = {
        part_names(path)[0]
        for path, names in spellings.items()
        if names[0].endswith(".gguf") and any(fnmatch.fnmatchcase(name, pattern.lower()) for name in names)
    }
    matching = _without_split_twins(sorted(found & set(models) or found))
    if len(matching) != 1:
        problem = "several GGUF files" if matching else "no GGUF file"
        raise ModelError(f"{source.label} has {problem} like {pattern}. {_how_to_name(source, matching or models)}")
    return matching[0]


def _with_quant(models: list[str], quant: str) -> list[str]:
    # F16 must not find BF16, nor Q6_K find Q6_K_L.
    pattern = re.compile(rf"(?<![a-z0-9]){re.escape(quant)}(?!\w)", re.IGNORECASE)
    return _without_split_twins([path for path in models if pattern.search(path)])


def _without_split_twins(matching: list[str]) -> list[str]:
    """Some repositories offer one model both whole and split."""
    return [path for path in matching if re.sub(r"-00001-of-\d{5}", "", path) not in set(matching) - {path}]


def _preferred(models: list[str]) -> list[str]:
    return next((matching for quant in _PREFERRED_QUANTS if (matching := _with_quant(models, quant))), models)


def _whole_model(source: HubSource, listing: Listing, path: str) -> GgufChoice:
    parts = part_names(path)
    for part in parts:
        if part not in listing.files:
            raise ModelError(f"{source.label} lacks {part}, a part of the model. Choose another file or repository.")
    return GgufChoice([listing.files[part] for part in parts])


def _how_to_name(source: HubSource, models: list[str]) -> str:
    if not models:
        return f"It has no GGUF files at all; for its safetensors, write just {source.label}"
    more = f" and {len(models) - _NAMES_SHOWN} more" if len(models) > _NAMES_SHOWN else ""
    return f"Write {source.label}/FILE with one of: {', '.join(models[:_NAMES_SHOWN])}{more}"
