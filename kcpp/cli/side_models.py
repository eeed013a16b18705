"""Finds what goes with the text model, or in its place: adapters, and models for drafts, embeddings and reranking."""

import asyncio
import contextlib
import tempfile
from collections.abc import Callable
from pathlib import Path

from kcpp._errors import ModelError, RequestError
from kcpp.cli.flags import UsageError
from kcpp.cli.options import Note, Options, is_missing
from kcpp.cli.reporter import Reporter
from kcpp.cli.settings import FileSettings, ModelChoice, ProgramSettings
from kcpp.engine.adapters import Adapter, unused_name
from kcpp.engine.embedding_values import EmbedderSettings
from kcpp.engine.load_settings import LoadSettings
from kcpp.models import Progress, inspect_embedder, resolve, resolve_adapter, resolve_draft_model
from kcpp.server.adapter_list import AdapterList
from kcpp.server.adapters import AdapterFlags
from kcpp.server.embedders import Embedders, KeptEmbedder
from kcpp.server.embeddings import EmbeddingFlags
from kcpp.server.settings import ServerSettings


def plan_adapters(options: Options, model: Path, on_progress: Callable[[Progress], None], note: Note) -> AdapterList:
    adapters: list[Adapter] = []
    for each in options.flags[AdapterFlags].named():
        if options.flags[FileSettings].ignore_missing and is_missing(each.source):
            note(f"The adapter {each.source} does not exist, and is left out.")
            continue
        found = resolve_adapter(each.source, each.kind, model, on_progress)
        name = unused_name(found.name, adapters)
        adapters.append(Adapter(len(adapters), name, found.path, each.kind, each.scale, each.layers))
    return AdapterList(model, adapters)


def find_draft_model(options: Options, on_progress: Callable[[Progress], None], note: Note) -> Path | None:
    settings, flag = options.flags[LoadSettings], options.given.label("draftmodel")
    if not (source := settings.draft_model) or settings.vocabulary_only:
        return None
    if settings.no_draft or not settings.draft_amount:
        note(f"{flag} has no effect, since drafting is turned off.")
        return None
    if options.flags[FileSettings].ignore_missing and is_missing(source):
        note(f"{flag}: {source} does not exist, and is left out.")
        return None
    try:
        return resolve_draft_model(source, on_progress)
    except ModelError as error:
        raise UsageError(f"{flag}: {error}") from None


def find_embedders(options: Options, reporter: Reporter) -> dict[str, Path]:
    """By the key of their flag."""
    flags, found = options.flags[EmbeddingFlags], {}
    for key, source in {"embeddingsmodel": flags.model, "rerankmodel": flags.rerank_model}.items():
        if source and options.flags[FileSettings].ignore_missing and is_missing(source):
            reporter.note(f"{options.given.label(key)}: {source} does not exist, and is left out.")
        elif source:
            try:
                found[key] = resolve(source, reporter.fetching).path
            except ModelError as error:
                raise UsageError(f"{options.given.label(key)}: {error}") from None
            inspect_embedder(found[key])
    reporter.end_progress()
    return found


def open_embedders(
    paths: dict[str, Path], options: Options, reporter: Reporter, runner: asyncio.Runner, stack: contextlib.ExitStack
) -> Embedders:
    """They close with `stack`."""
    embedders = Embedders(on_done=reporter.requests.embedded)
    if not paths:
        return embedders
    turn_folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="kcpp-turns-"))
    verbose = options.flags[ProgramSettings].debugmode == 1
    hang_timeout = options.flags[ServerSettings].hang_timeout
    for key, path in paths.items():
        kept = KeptEmbedder(path, embedder_settings(options, key, turn_folder), verbose, hang_timeout, reporter.note)
        stack.callback(lambda each: runner.run(each.close()), kept)
        try:
            runner.run(kept.open())
        except RequestError as error:
            raise options.given.blame(error, EmbeddingFlags) from None
        if kept.info.pooling != "rank":
            embedders.embedding = kept
        elif embedders.ranking:
            raise UsageError(
                f"{embedders.ranking.name} is a reranker too. Give an embedding model as --embeddingsmodel."
            )
        else:
            embedders.ranking = kept
    return embedders


def embedder_settings(options: Options, key: str, turn_folder: str = "") -> EmbedderSettings:
    flags, hardware = options.flags[EmbeddingFlags], options.flags[LoadSettings]
    return EmbedderSettings(
        context_size=flags.context_size,
        threads=hardware.threads,
        gpu_layers=-1 if flags.use_gpu and not options.flags[ModelChoice].use_cpu else 0,
        kernels=hardware.kernels,
        pooling=flags.pooling if key == "embeddingsmodel" else "rank",
        attention=flags.attention if key == "embeddingsmodel" else "auto",
        turn_folder=turn_folder,
    )
