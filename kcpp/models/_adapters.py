"""From what the user gave as a LoRA or a control vector to a GGUF file on this computer."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal

import otherarch
from kcpp._errors import ModelError
from kcpp.models._conversion import Conversion
from kcpp.models._hub import fetch_peft_folder
from kcpp.models._hub_source import HubSource
from kcpp.models._inspection import FileKind, inspect_gguf
from kcpp.models._progress import Progress, Report
from kcpp.models._resolve import ResolvedModel, reporting, resolve

Kind = Literal["lora", "control_vector"]
_FILE_KINDS: dict[Kind, FileKind] = {"lora": FileKind.LORA, "control_vector": FileKind.CONTROL_VECTOR}


def adapter_kind(path: Path) -> Kind | None:
    """None for a file or folder that is no adapter."""
    try:
        found = FileKind.LORA if (path / otherarch.LORA_SETTINGS).is_file() else inspect_gguf(path).kind
    except (ModelError, OSError):
        return None
    return next((kind for kind, file_kind in _FILE_KINDS.items() if file_kind is found), None)


def resolve_adapter(
    source: str, kind: Kind, model: Path, on_progress: Callable[[Progress], None] | None = None
) -> ResolvedModel:
    """As `resolve`. A LoRA that PEFT has saved is converted, once, to suit the GGUF file `model`."""
    with reporting(on_progress) as report:
        folder, name = _peft_folder(source, report)
        if folder and kind == "lora":
            return ResolvedModel(_converted(folder, name, model, report), name)
        if folder or os.path.isdir(os.path.expanduser(source)):  # noqa: PTH111, PTH112
            advice = (
                "Give it to --lora." if folder else f"Give a .gguf file, or a folder with {otherarch.LORA_SETTINGS}."
            )
            raise ModelError(f"{source} holds {'a LoRA, not a control vector' if folder else 'no adapter'}. {advice}")
    path = inspect_gguf(resolve(source, on_progress).path, _FILE_KINDS[kind]).path
    return ResolvedModel(path, path.stem)


def _peft_folder(source: str, report: Report) -> tuple[Path | None, str]:
    if on_hub := HubSource.of(source):
        return fetch_peft_folder(on_hub, report), on_hub.repository.rpartition("/")[2]
    path = Path(os.path.abspath(os.path.expanduser(source)))  # noqa: PTH100, PTH111
    folder = path.parent if path.name in (otherarch.LORA_SETTINGS, otherarch.LORA_WEIGHTS) else path
    return folder if (folder / otherarch.LORA_SETTINGS).is_file() else None, folder.name


def _converted(folder: Path, name: str, model: Path, report: Report) -> Path:
    base = inspect_gguf(model)
    layers, heads, key_heads = map(base.setting, ("block_count", "attention.head_count", "attention.head_count_kv"))
    counts = {"layers": layers, "heads": heads, "key_heads": key_heads or heads}
    shape = {key: count if isinstance(count, int) else 0 for key, count in counts.items()}
    files = [path for path in (folder / otherarch.LORA_SETTINGS, folder / otherarch.LORA_WEIGHTS) if path.is_file()]
    state = [base.architecture, shape, [(path.stat().st_size, path.stat().st_mtime_ns) for path in files]]
    convert = partial(
        otherarch.convert_lora,
        architecture=base.architecture,
        layers=shape["layers"],
        heads=shape["heads"],
        key_heads=shape["key_heads"],
    )
    return Conversion(str(folder), name, "F16", state).run(folder, report, convert)
