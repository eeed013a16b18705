"""Models that are already on this computer: a GGUF file, or a folder of safetensors."""

import os
import re
from pathlib import Path

import otherarch
from kcpp._errors import ModelError
from kcpp.models._conversion import Conversion
from kcpp.models._gguf_file import checked_first_part
from kcpp.models._progress import Report


def resolve_local(source: str, report: Report) -> Path:
    # Links stay unresolved: in Hugging Face's cache they lead to files named by hash. Path.expanduser would raise
    # for an unknown user.
    path = Path(os.path.expanduser(source)).absolute()  # noqa: PTH111
    if path.is_dir():
        return _convert_folder(path.resolve(), report)
    if path.is_file():
        return checked_first_part(path)
    if path.exists():
        raise ModelError(f"{path} is not a regular file. Give a .gguf file or a folder of safetensors.")
    if re.fullmatch(r"\w[\w.-]*/[\w.-]+(:\w+)?", source) and not path.parent.exists() and path.suffix != ".gguf":
        raise ModelError(f"{path} does not exist. For a model on Hugging Face, write hf:{source}")
    raise ModelError(f"{path} does not exist. Check the path, or give a URL or hf:OWNER/REPO to download a model.")


def _convert_folder(folder: Path, report: Report) -> Path:
    names = sorted(path.name for path in folder.iterdir() if path.is_file())
    weights = otherarch.weight_files(names)
    if not weights:
        raise ModelError(f"{folder} {_why_no_weights(names)}")
    names += [otherarch.POOLING_SETTINGS] if (folder / otherarch.POOLING_SETTINGS).is_file() else []
    stats = {name: (folder / name).stat() for name in otherarch.settings_files(names) + weights}
    state = [(name, stat.st_size, stat.st_mtime_ns) for name, stat in stats.items()]
    return Conversion(str(folder), _model_name(folder), otherarch.usual_output_type(names), state).run(folder, report)


def _why_no_weights(names: list[str]) -> str:
    if ggufs := [name for name in names if name.lower().endswith(".gguf")]:
        return f"is a folder of GGUF files. Give the path of one, such as {ggufs[0]}."
    if "adapter_config.json" in names:
        return "holds a LoRA adapter, not a whole model. Give it as --lora, and its base model as --model."
    if any(name.endswith((".bin", ".pth", ".pt")) for name in names):
        return "has no .safetensors weights, and PyTorch's own files are not read. Use a safetensors or GGUF copy."
    return "holds no model weights. Give a folder with config.json and .safetensors files, or a .gguf file."


def _model_name(folder: Path) -> str:
    # Hugging Face's cache keeps a model in models--OWNER--REPO/snapshots/COMMIT.
    repository = folder.parent.parent.name
    if folder.parent.name == "snapshots" and repository.startswith("models--"):
        return repository.rpartition("--")[2]
    return folder.name
