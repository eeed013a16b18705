"""Models that are on this computer already, in our folder and in those of other programs. They are used in place."""

import contextlib
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import otherarch
from kcpp.models import models_folder, stored_hub_models

_OLLAMA_WEIGHTS = "application/vnd.ollama.image.model"
_SYSTEM_OLLAMA = ("/usr/share/ollama/.ollama/models", "/var/lib/ollama/models")
_PART = re.compile(r"-(\d{5})-of-\d{5}$")
# Only names are judged here, since reading every header would take seconds. Choosing a file reads its header.
_NOT_FOR_CHAT = re.compile(r"mmproj|imatrix|embed|rerank|minilm|^bge-|^mtp-|^\.", re.IGNORECASE)


@dataclass(frozen=True)
class Found:
    source: str  # for --model
    path: Path
    name: str
    size: int
    owner: str


def find_models() -> list[Found]:
    ours = {path: source for source, path in stored_hub_models().items()}
    found = [
        *_ggufs_in(models_folder(), "kcpp", ours),
        *(each for folder in _lm_studio_folders() for each in _ggufs_in(folder, "LM Studio")),
        *_ggufs_in(_hugging_face_folder(), "Hugging Face"),
        *_safetensors_in(_hugging_face_folder()),
        *(each for folder in _ollama_folders() for each in _ollama_models(folder)),
    ]
    by_file = {os.path.realpath(each.path): each for each in reversed(found) if not _NOT_FOR_CHAT.search(each.name)}
    return sorted(by_file.values(), key=lambda each: each.name.casefold())


def name_of(path: Path) -> str:
    return _PART.sub("", path.stem) if path.suffix.lower() in (".gguf", ".bin") else path.name


def _files_under(folder: Path) -> Iterator[Path]:
    """People link folders from other disks, and a link may lead in a circle."""
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        yield from (Path(parent, name) for name in sorted(names))


def _ggufs_in(folder: Path, owner: str, sources: dict[Path, str] | None = None) -> Iterator[Found]:
    for path in _files_under(folder):
        part = _PART.search(path.stem)
        if path.suffix.lower() != ".gguf" or (part and int(part[1]) != 1):
            continue
        with contextlib.suppress(OSError):
            parts = [each for each in path.parent.iterdir() if name_of(each) == name_of(path)] if part else [path]
            size = sum(each.stat().st_size for each in parts)
            yield Found((sources or {}).get(path, str(path)), path, name_of(path), size, owner)


def _json_object(path: Path) -> dict[str, Any]:
    try:
        stored = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError):
        return {}
    return stored if isinstance(stored, dict) else {}


def _hugging_face_folder() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    home = Path(os.environ.get("HF_HOME") or cache / "huggingface")
    return Path(os.environ.get("HF_HUB_CACHE") or home / "hub").expanduser()


def _safetensors_in(cache: Path) -> Iterator[Found]:
    for settings in cache.glob("models--*/snapshots/*/config.json"):
        folder = settings.parent
        with contextlib.suppress(OSError, otherarch.ConversionError):
            weights = otherarch.weight_files([path.name for path in folder.iterdir()])
            if weights and re.search(
                "CausalLM|LMHead|ConditionalGen", str(_json_object(settings).get("architectures"))
            ):
                otherarch.check_settings(folder)
                size = sum((folder / name).stat().st_size for name in weights)
                yield Found(str(folder), folder, folder.parents[1].name.rpartition("--")[2], size, "Hugging Face")


def _lm_studio_folders() -> Iterator[Path]:
    for home in (Path.home() / ".lmstudio", Path.home() / ".cache" / "lm-studio"):
        yield home / "models"
        if isinstance(moved := _json_object(home / "settings.json").get("downloadsFolder"), str) and moved:
            yield Path(moved)


def _ollama_folders() -> list[Path]:
    if chosen := os.environ.get("OLLAMA_MODELS"):
        return [Path(chosen)]
    return [Path.home() / ".ollama" / "models", *map(Path, _SYSTEM_OLLAMA)]


def _ollama_models(folder: Path) -> Iterator[Found]:
    """manifests/HOST/OWNER/MODEL/TAG lists the layers, and each is a file in blobs that is named by its hash."""
    for manifest in _files_under(folder / "manifests"):
        with contextlib.suppress(OSError, LookupError, TypeError, AttributeError):
            digests = [
                each["digest"] for each in _json_object(manifest)["layers"] if each["mediaType"] == _OLLAMA_WEIGHTS
            ]
            blob = folder / "blobs" / digests[0].replace(":", "-")
            yield Found(str(blob), blob, f"{manifest.parent.name}:{manifest.name}", blob.stat().st_size, "Ollama")
