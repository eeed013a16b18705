"""Finds and opens models, at launch and for each swap, and tells the console."""

import asyncio
import threading
import time
from collections.abc import Callable
from pathlib import Path

from kcpp._errors import KcppError, ModelError, RequestError
from kcpp.cli.flags import FLAGS, UsageError
from kcpp.cli.given import Given
from kcpp.cli.options import Note, Options, options_from
from kcpp.cli.reporter import Reporter
from kcpp.cli.settings import ModelChoice, ProgramSettings
from kcpp.cli.side_models import find_draft_model, plan_adapters
from kcpp.engine.defaults import RequestDefaults
from kcpp.engine.load_settings import LoadSettings
from kcpp.engine.remote import RemoteModel
from kcpp.models import (
    FoundProjector,
    Progress,
    ResolvedModel,
    find_projector,
    inspect_text_model,
    resolve,
    resolve_projector,
    shown_name,
)
from kcpp.server import instruct
from kcpp.server.admin_folder import CONFIG_SUFFIXES, INITIAL_MODEL, UNLOAD_MODEL, Choice
from kcpp.server.served import Plan, Served
from kcpp.server.settings import AdminSettings, ServerSettings

# --autofit has become a value of --gpulayers by then, which a config can override.
_NOT_INHERITED = ("model", "nomodel", "config", "ignoremissing", "autofit")
_FOR_ONE_MODEL = (
    "forceversion",
    "mmproj",
    "draftmodel",
    "overridekv",
    "moeexperts",
    "nobostoken",
    "chatcompletionsadapter",
    "jinjatemplate",
)


def find_model(options: Options, on_progress: Callable[[Progress], None]) -> ResolvedModel:
    try:
        return resolve(options.model, on_progress, options.flags[ModelChoice].forced_version)
    except ModelError as error:
        raise UsageError(str(error)) from None


def _projector_of(options: Options, model: Path, on_progress: Callable[[Progress], None]) -> FoundProjector:
    settings = options.flags[LoadSettings]
    if settings.no_mmproj or settings.vocabulary_only:
        return FoundProjector()
    if not settings.mmproj:
        return find_projector(options.model, model, on_progress)
    try:
        return FoundProjector(resolve_projector(settings.mmproj, on_progress))
    except ModelError as error:
        raise UsageError(f"{options.given.label('mmproj')}: {error}") from None


class ModelLoader:
    def __init__(self, launch: Options, reporter: Reporter) -> None:
        self._launch, self._reporter = launch, reporter

    def plan(self, options: Options, on_progress: Callable[[Progress], None], note: Note | None = None) -> Plan | None:
        if not options.model:
            return None
        resolved = find_model(options, on_progress)
        file = inspect_text_model(resolved.path, options.flags[LoadSettings].vocabulary_only)
        name = shown_name(resolved, file)
        note = note or self._reporter.note_once
        if options.flags[ModelChoice].forced_version and "otherarch.family" not in file.metadata:
            note("--forceversion has no effect: this is no file from before GGUF.")
        adapters = plan_adapters(options, resolved.path, on_progress, note)
        projector = _projector_of(options, resolved.path, on_progress)
        if projector.note:
            note(projector.note)
        drafter = find_draft_model(options, on_progress, note)
        return Plan(resolved.path, name, options.defaults, options.flags, adapters, projector.path, drafter)

    async def prepare(self, choice: Choice) -> Plan | None:
        """On a thread, since it may download."""
        loop, abandoned = asyncio.get_running_loop(), threading.Event()

        def report(progress: Progress) -> None:
            if abandoned.is_set():
                raise KcppError("The download was cancelled.")
            loop.call_soon_threadsafe(self._reporter.fetching, progress)

        def note(text: str) -> None:
            loop.call_soon_threadsafe(self._reporter.note_once, text)

        if choice.name == UNLOAD_MODEL:
            return None
        try:
            return await asyncio.to_thread(lambda: self.plan(self._options_for(choice, note), report, note))
        finally:
            abandoned.set()
            self._reporter.end_progress()

    async def open(self, plan: Plan) -> Served:
        started, settings = time.monotonic(), plan.load_settings
        verbose = plan.flags[ProgramSettings].debugmode == 1
        try:
            model = await RemoteModel.open(
                plan.path, settings, self._reporter, verbose, plan.flags[ServerSettings].hang_timeout
            )
        except RequestError as error:
            raise Given().blame(error, LoadSettings) from None
        finally:
            self._reporter.end_progress()
        served = Served(model, plan.name, plan.defaults, plan.flags, plan.adapters)
        try:
            await plan.adapters.restore(model, self._reporter.note)
            await _try_defaults(model, plan.defaults)
            await _try_template(served)
        except BaseException:
            await model.close()
            raise
        self._reporter.loaded(plan.name, model.info, settings, time.monotonic() - started)
        self._reporter.adapters_loaded(plan.adapters)
        if not instruct.has_a_format(served):
            self._reporter.note("This model has no chat template, so chats use ChatML.")
        return served

    def _options_for(self, choice: Choice, note: Note) -> Options:
        if choice.name == INITIAL_MODEL or not choice.file:
            return self._launch
        is_config = choice.file.suffix.lower() in CONFIG_SUFFIXES
        given = Given.in_file(str(choice.file), note) if is_config else Given({"model": [str(choice.file)]})
        if base := choice.base or self._launch.flags[AdminSettings].base_config:
            given = given.over(Given.in_file(str(base), note))
        if not given.values.get("model") and not given.values.get("nomodel"):
            raise UsageError("it names no model")
        launch = self._launch.given
        given = given.only(lambda key: not _is_lasting(key)).over(launch.only(self._is_inherited))
        return options_from(launch.only(_is_lasting).over(given), note)

    def _is_inherited(self, key: str) -> bool:
        if key not in FLAGS or key in _NOT_INHERITED or (_is_for_one_model(key) and self._launch.model):
            return False
        return key in self._launch.given.typed or FLAGS[key].flag.group == "hardware"


def _is_for_one_model(key: str) -> bool:
    return key in _FOR_ONE_MODEL or FLAGS[key].flag.group in ("positions", "adapters")


def _is_lasting(key: str) -> bool:
    return key in FLAGS and FLAGS[key].is_lasting


async def _try_template(served: Served) -> None:
    try:
        await instruct.try_template(served)
    except RequestError as error:
        raise UsageError(f"--jinjatemplate: {error.problem}") from None


async def _try_defaults(model: RemoteModel, defaults: RequestDefaults) -> None:
    """Only the engine can judge a pattern, a grammar or a token id. A bad one would otherwise fail every request."""
    if not defaults.bans and not defaults.settings.model_fields_set - {"max_length"}:
        return
    settings = defaults.settings.model_copy(update={"max_length": 0, "n": 1})
    try:
        async with model.generate(RequestDefaults(bans=defaults.bans).request("", settings), observed=False) as trial:
            await trial.first_reply()
    except RequestError as error:
        is_the_list = error.field == "banned_tokens" and not defaults.settings.banned_tokens
        raise UsageError(f"--banlist: {error.problem}" if is_the_list else f"--gendefaults: {error}") from None
