"""The memory that serving a model would take. These calls are slow, and llama.cpp runs in a worker."""

import asyncio
import contextlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import psutil

from kcpp._errors import KcppError, ModelError
from kcpp.cli.flags import FLAGS
from kcpp.cli.given import Given
from kcpp.cli.options import options_from
from kcpp.cli.settings import ModelChoice
from kcpp.cli.side_models import embedder_settings
from kcpp.cli.wording import counted
from kcpp.engine import machine
from kcpp.engine.backends import BackendSettings, built_gpus
from kcpp.engine.inquiries import estimate_memory, inquire, list_devices
from kcpp.engine.load_settings import LoadSettings
from kcpp.launcher.catalogue import Room
from kcpp.launcher.facts import Facts
from kcpp.launcher.shelf import local_file
from kcpp.models import Progress, find_projector
from kcpp.server.embeddings import EmbeddingFlags

# The server's and the worker's Python, their libraries and a vocabulary. docs/launcher.md has the measurement.
PROGRAM_BYTES = 150_000_000
_WORKER_BYTES = PROGRAM_BYTES // 2
_EMBEDDERS = ("embeddingsmodel", "rerankmodel")


@dataclass(frozen=True)
class Need:
    place: str
    total: int
    free: int
    for_context: int = 0  # the part of the total


@dataclass(frozen=True)
class Forecast:
    needs: tuple[Need, ...]
    context_size: int
    runs_on: str
    problem: str = ""

    def at(self, context_size: int) -> Self:
        """A first guess for another context, to show until the real one is in."""
        growth = context_size / max(self.context_size, 1) - 1
        more = [(need, int(need.for_context * growth)) for need in self.needs]
        needs = tuple(
            replace(need, total=need.total + extra, for_context=need.for_context + extra) for need, extra in more
        )
        return replace(self, needs=needs, context_size=context_size, problem="")


def room() -> Room:
    devices = []
    with contextlib.suppress(KcppError):  # a broken driver must not keep the list of models away
        devices = asyncio.run(inquire(list_devices)) if built_gpus() else []
    ram, gpu = machine.available_memory(), sum(device.free for device in devices)
    shares_the_ram = "metal" in built_gpus()
    return Room(max(0, ram - gpu), min(ram, gpu)) if shares_the_ram else Room(ram, gpu)


def bearing_on_memory(values: Mapping[str, Any]) -> dict[str, Any]:
    owners = (ModelChoice, LoadSettings, BackendSettings, EmbeddingFlags)
    return {key: value for key, value in values.items() if FLAGS[key].owner in owners or key == "lora"}


def forecast(facts: Facts, values: Mapping[str, Any]) -> Forecast:
    """One at a time: the choice of backend is in the environment meanwhile."""
    given = bearing_on_memory(values)
    others = sum(path.stat().st_size for path in _files_at_hand(given.pop("lora", [])))
    for key in ("mmproj", "draftmodel", *_EMBEDDERS):
        given[key] = "".join(map(str, _files_at_hand(given.get(key, []))))
    options = options_from(Given(given), lambda _note: None)
    embedders = [(Path(given[key]), embedder_settings(options, key)) for key in _EMBEDDERS if given[key]]
    others += _WORKER_BYTES * len(embedders)
    flags = options.flags
    settings = flags[LoadSettings]
    if not settings.mmproj and not settings.no_mmproj:
        settings = settings.with_projector(find_projector(values["model"][0], facts.path, _refuse_download).path)
    with _backend(flags[BackendSettings]):
        estimate = asyncio.run(inquire(estimate_memory, facts.path, settings, embedders))

    needs = tuple(
        Need("RAM", place.total + PROGRAM_BYTES + others, place.available or machine.available_memory(), place.context)
        if place.name == "RAM"
        else Need(place.description or place.name, place.total, place.available, place.context)
        for place in estimate.places
    )
    threads = settings.threads or machine.thread_limit() or psutil.cpu_count(logical=False) or 1
    gpus = " and ".join(place.name for place in estimate.places if place.name != "RAM")
    on_gpu = f"{estimate.gpu_layers} of {estimate.layers} layers on {gpus}" if estimate.gpu_layers else "The CPU"
    return Forecast(needs, estimate.context_size, f"{on_gpu}, {counted(threads, 'thread')}", estimate.problem)


def _files_at_hand(sources: str | list[str]) -> list[Path]:
    paths = map(local_file, [sources] if isinstance(sources, str) else sources)
    return [path for path in paths if path and os.path.isfile(path)]  # noqa: PTH113


def _refuse_download(_progress: Progress) -> None:
    raise ModelError("it is not downloaded yet")


@contextlib.contextmanager
def _backend(choice: BackendSettings) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in ("KCPP_CPU", "KCPP_GPU")}
    choice.apply()
    try:
        yield
    finally:
        for name, value in before.items():
            os.environ.pop(name, None)
            os.environ.update({name: value} if value else {})
