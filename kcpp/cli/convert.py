"""--convert: writes the model as a GGUF file of the user's own, which appears whole or not at all."""

import asyncio
import os
import shutil
from pathlib import Path

import otherarch
from kcpp._errors import EngineError, KcppError, ModelError
from kcpp.cli.flags import UsageError
from kcpp.cli.options import Options
from kcpp.cli.reporter import Reporter
from kcpp.cli.settings import ModelChoice, ProgramSettings
from kcpp.cli.wording import size
from kcpp.engine.inquiries import inquire
from kcpp.engine.load_settings import LoadSettings
from kcpp.engine.quantize import quantize
from kcpp.models import FileKind, Original, Progress, find_original, inspect_gguf, scratch_beside

_UNQUANTIZED_FILE_TYPES = (0, 1, 32, None)
_SECONDS_BETWEEN_REPORTS = 0.2
_NEARLY_FULL_BYTES = 64 << 20


def convert_to_file(options: Options, reporter: Reporter) -> list[str]:
    """Returns a line for each file that it wrote."""
    destination = Path(os.path.expanduser(options.flags[ProgramSettings].convert)).absolute()  # noqa: PTH111
    if destination.suffix.lower() != ".gguf":
        raise UsageError(f"--convert takes the name of the file to write, which must end in .gguf, not {destination}.")
    if not destination.parent.is_dir():
        raise UsageError(f"--convert: the folder {destination.parent} does not exist.")
    _refuse_existing(destination)
    try:
        original = find_original(options.model, reporter.fetching)
        with scratch_beside(destination) as scratch:
            _write(original, scratch / destination.name, options, reporter)
            # The model comes last, so that it never exists without its projector.
            names = (otherarch.projector_path(destination).name, destination.name)
            moves = {scratch / name: destination.with_name(name) for name in names if (scratch / name).exists()}
            for path in moves.values():
                _refuse_existing(path)
            written = [made.replace(path) for made, path in moves.items()]
    except ModelError as error:
        raise UsageError(str(error)) from None
    except OSError as error:
        is_the_source = error.filename and not str(error.filename).startswith(str(destination))
        failure = f"read {error.filename}" if is_the_source else f"write {destination}"
        raise KcppError(f"Cannot {failure}: {error.strerror}.") from None
    finally:
        reporter.end_progress()
    return [f"Wrote {path} ({size(path.stat().st_size)})" for path in reversed(written)]


def _refuse_existing(path: Path) -> None:
    if os.path.lexists(path):
        raise UsageError(f"--convert: {path} exists already. Delete it, or choose another name.")


def _write(original: Original, path: Path, options: Options, reporter: Reporter) -> None:
    wanted = options.flags[ProgramSettings].quantize or original.usual_type
    forced_version = options.flags[ModelChoice].forced_version
    if original.is_gguf:
        if not wanted:
            raise UsageError(f"{original.label} is a GGUF file already. To change its type, add --quantize TYPE.")
        _quantize(original.path, original.label, path, wanted, options, reporter)
    elif wanted in (*otherarch.OUTPUT_TYPES, otherarch.AS_STORED):
        original.convert(path, wanted, forced_version, reporter.fetching)
    else:
        between = path.parent / "unquantized" / path.name
        between.parent.mkdir()
        original.convert(
            between, "F16" if original.path.is_dir() else otherarch.AS_STORED, forced_version, reporter.fetching
        )
        if (projector := otherarch.projector_path(between)).exists():
            projector.replace(otherarch.projector_path(path))
        _quantize(between, original.label, path, wanted, options, reporter)


def _quantize(source: Path, label: str, path: Path, type_name: str, options: Options, reporter: Reporter) -> None:
    file = inspect_gguf(source, FileKind.TEXT_MODEL, FileKind.EMBEDDING_MODEL, FileKind.DRAFTER)
    if file.architecture == "rwkv4":
        raise ModelError(f"RWKV-4 can be converted only from its own file, to {', '.join(otherarch.OUTPUT_TYPES)}.")
    if file.metadata.get("general.file_type") not in _UNQUANTIZED_FILE_TYPES:
        reporter.note(f"{label} is quantized already, so the result is worse than one from unquantized weights.")
        reporter.introduce()  # notes are held back until then

    def report() -> None:
        """llama.cpp tells nothing of its progress, but its file grows."""
        reporter.fetching(Progress("Quantizing", path.stem, path.stat().st_size if path.exists() else 0, None))

    async def watch() -> None:
        job = asyncio.create_task(inquire(quantize, file.path, path, type_name, options.flags[LoadSettings].threads))
        while not job.done():
            report()
            await asyncio.wait([job], timeout=_SECONDS_BETWEEN_REPORTS)
        job.result()

    try:
        asyncio.run(watch())
    except (ModelError, EngineError) as error:
        cause = str(error).removeprefix("failed to quantize: ").rstrip(".")
        if "iostream" in cause or shutil.disk_usage(path.parent).free < _NEARLY_FULL_BYTES:
            cause = "the result could not be written. Check that its disk has room"
        raise ModelError(f"Cannot quantize {label}: {cause}.") from None
    with path.open("ab") as result:
        os.fsync(result.fileno())
