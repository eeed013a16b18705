"""--doctor: what a bug report needs. It names no folder, host or key, and holds no text that the user wrote."""

import asyncio
import contextlib
import os
import platform
import re
import shutil
import typing
from collections.abc import Iterator, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any, Literal

import psutil

import kcpp
from kcpp._errors import KcppError
from kcpp._paths import data_folder
from kcpp._program import IS_FROZEN
from kcpp.cli.console import Console
from kcpp.cli.disk_cache import cache_total, can_be_written
from kcpp.cli.flags import FLAGS
from kcpp.cli.given import Given
from kcpp.cli.loader import ModelLoader
from kcpp.cli.options import options_from
from kcpp.cli.reporter import Reporter
from kcpp.cli.wording import counted, describe_memory, parameter_count, size
from kcpp.engine import machine
from kcpp.engine.backends import built_modules
from kcpp.engine.generation_settings import GenerationSettings
from kcpp.engine.inquiries import inquire, list_devices
from kcpp.engine.load_settings import LoadSettings
from kcpp.engine.values import FinishReason, Request
from kcpp.server.served import Plan

Finding = tuple[str, str]

PROBLEM = "Problem"
_PACKAGES = ("aiohttp", "cffi", "numpy", "pydantic")
_SHOWN_VARIABLES = ("KCPP_CPU", "KCPP_GPU", "CUDA_VISIBLE_DEVICES", "GGML_VK_VISIBLE_DEVICES", "OMP_NUM_THREADS")
_NAMED_VARIABLES = re.compile(r"(KCPP|GGML|LLAMA|HF|LD)_\w+|(HTTPS?|NO)_PROXY", re.IGNORECASE)
_QUOTING_FLAGS = re.compile(r"(?:^--|: )(banlist|gendefaults|jinja\w+|chatcompletionsadapter|preloadstory)\b")
_FOLDERS = re.compile(r"(?<![\w.])(?:[A-Za-z]:|~)?(?:[/\\][^/\\\s]+)+[/\\]")
_TRIAL = Request("Once upon a time", GenerationSettings(max_length=16, temperature=0, ban_eos_token=True))


def examine(given: Given, progress: Reporter) -> Iterator[Finding]:
    """Each as soon as it is known, so that a hang shows where it is. A model that is given is tried too."""
    settings = given.validated()[LoadSettings]
    folders = {"Data": data_folder(), "Cache": settings.disk_cache_folder}
    private = _private_texts(given, [Path.home(), *folders.values()])
    checks = [_program(), _machine(), _engine(), *(_folder(*each) for each in folders.items())]
    checks += [_contents(folders["Cache"]), _choices(given)]
    if given.values.get("model"):
        checks.append(_model(given, progress))
    for check in checks:
        try:
            for label, text in check:
                yield label, _without(private, text) if label == "Note" else text
        except (KcppError, OSError) as error:
            # These flags' errors quote what the user wrote.
            if quoting := _QUOTING_FLAGS.search(str(error)):
                yield PROBLEM, f"--{quoting[1]} is refused. The same command without --doctor says why."
                continue
            yield PROBLEM, _without(private, str(error))


def _program() -> Iterator[Finding]:
    is_checkout = (Path(kcpp.__file__).parents[1] / "expose.h").exists()
    form = "the single file" if IS_FROZEN else "a checkout" if is_checkout else "a package"
    yield "kcpp", f"{kcpp.__version__}, as {form}"
    versions = [platform.python_version()]
    for name in _PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):  # the single file's are fixed by its version
            versions.append(f"{name} {metadata.version(name)}")
    yield "Python", ", ".join(versions)


def _machine() -> Iterator[Finding]:
    yield "System", platform.platform()
    limit = f", of which it may use {limit}" if (limit := machine.thread_limit()) else ""
    yield "CPU", f"{machine.cpu_name()}: {counted(psutil.cpu_count(logical=False) or 1, 'core')}{limit}"
    if features := machine.vector_instructions():
        yield "Vectors", " ".join(features)
    yield "RAM", f"{size(machine.available_memory())} free of {size(psutil.virtual_memory().total)}"


def _engine() -> Iterator[Finding]:
    yield "Modules", " ".join(built_modules()) or "none"
    devices = asyncio.run(inquire(list_devices))
    for device in devices:
        yield "GPU", f"{device.name}, {device.description}: {size(device.free)} free of {size(device.total)}"
    if not devices:
        yield "GPU", "none that this build can use"


def _folder(label: str, folder: Path) -> Iterator[Finding]:
    if not can_be_written(folder):
        yield PROBLEM, f"The {label.lower()} folder cannot be written to."
        return
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    yield label, f"{'writable' if nearest == folder else 'not made yet'}, {size(shutil.disk_usage(nearest).free)} free"


def _contents(cache: Path) -> Iterator[Finding]:
    stories = sum(file.stat().st_size for file in data_folder().glob("stories.sqlite*") if file.is_file())
    yield "Stored", f"{size(stories)} of stories; in the cache, {cache_total(cache)}"


def _choices(given: Given) -> Iterator[Finding]:
    flags = given.validated()
    shown = [
        f"--{key}{_shown_value(getattr(flags[each.owner], each.name), each.field.annotation)}"
        for key, each in FLAGS.items()
        if key in given.values and key != "doctor"
        if getattr(flags[each.owner], each.name) != each.field.get_default(call_default_factory=True)
    ]
    yield "Flags", " ".join(shown) or "none"
    variables = [f"{name}={os.environ[name]}" for name in _SHOWN_VARIABLES if name in os.environ]
    variables += sorted(name for name in os.environ.keys() - _SHOWN_VARIABLES if _NAMED_VARIABLES.fullmatch(name))
    yield "Set", " ".join(variables) or "none of the variables that kcpp reads"


def _words_of(annotation: Any) -> tuple[Any, ...]:
    inner = typing.get_args(annotation)
    return inner if typing.get_origin(annotation) is Literal else sum(map(_words_of, inner), ())


def _shown_value(value: Any, annotation: Any) -> str:
    """Numbers, and words from a fixed list. Anything else is the user's own."""
    if value is True:
        return ""
    items = value if isinstance(value, list | tuple) else [value]
    is_public = all(isinstance(item, int | float) or item in _words_of(annotation) for item in items)
    return "".join(f" {item}" for item in items) if is_public else " (hidden)"


def _model(given: Given, progress: Reporter) -> Iterator[Finding]:
    notes: list[str] = []
    # Nobody wants the trial's text back, and the user's own should not be pushed out for it.
    options = options_from(Given({"nodiskcache": True}).over(given), notes.append)
    # The usual lines of a start name folders.
    with Path(os.devnull).open("w") as nowhere, contextlib.closing(Console(nowhere)) as console:
        loader = ModelLoader(options, Reporter(console))
        try:
            plan = loader.plan(options, progress.fetching, notes.append)
        finally:
            progress.end_progress()
        yield from (("Note", note) for note in notes)
        if plan:
            yield "File", f"{plan.path.name}, {size(plan.path.stat().st_size)}"
            yield from _trial(loader, plan)


def _trial(loader: ModelLoader, plan: Plan) -> Iterator[Finding]:
    async def write() -> Finding:
        async with model.generate(_TRIAL) as generation:
            end = await generation.first_reply()
        if end.reason is FinishReason.ERROR:
            raise KcppError(f"The trial failed: {end.detail}")
        return "Trial", f"wrote {counted(end.usage.generated_tokens, 'token')}, {end.usage.writing_speed:.1f} a second"

    with asyncio.Runner() as runner:
        model = runner.run(loader.open(plan)).model
        try:
            info = model.info
            facts = [info.architecture, f"{parameter_count(info.parameters)} parameters", info.quantization]
            facts += [f"{info.memory_kind.name.lower()} memory", f"{'a' if info.chat_template else 'no'} chat template"]
            yield "Model", ", ".join(facts)
            on_gpu = f"{info.gpu_layers} of {info.layers} layers on the GPU"
            yield "Device", f"{info.devices}, {counted(info.threads, 'thread')}, {on_gpu}"
            sizes = f"{info.context_size:,} tokens of {info.trained_context:,} trained, {info.pool_size:,} in all"
            yield "Context", "; ".join(filter(None, [sizes, describe_memory(info.memory)]))
            yield from (("Note", note) for note in info.notes)
            yield runner.run(write())
        finally:
            runner.run(model.close())


def _private_texts(given: Given, folders: Sequence[Path]) -> list[str]:
    """The longest first. Of a path only the folder counts, since a model's name is part of a report."""
    texts = set(map(str, folders))
    for key, value in given.values.items():
        for item in value if isinstance(value, list) else [value]:
            if not isinstance(item, str) or item.replace(".", "", 1).lstrip("-").isdecimal():
                continue
            if key not in FLAGS or item not in _words_of(FLAGS[key].field.annotation):
                is_path = os.sep in item and "://" not in item and not key.endswith("password")
                folder = Path(os.path.expanduser(item)).parent  # noqa: PTH111
                texts |= {str(Path(item).parent), str(folder.absolute())} if is_path else set(item.split(","))
    return sorted((text for text in texts if len(text) > 2), key=len, reverse=True)


def _without(private: Sequence[str], message: str) -> str:
    for text in private:
        message = message.replace(text, "(hidden)")
    return _FOLDERS.sub("/", message)
