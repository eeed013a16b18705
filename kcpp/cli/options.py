"""From what was given to flags that can be used: files are fetched and checked, and what is unsupported is named."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kcpp._errors import ModelError, RequestError
from kcpp._paths import is_remote
from kcpp._settings import Flags, InputFile, marker_of
from kcpp.cli.flags import DECLARED, FLAGS, UsageError
from kcpp.cli.given import Given
from kcpp.cli.machine_settings import MachineSettings
from kcpp.cli.settings import FileSettings, GenerationFlags, ModelChoice, ProgramSettings
from kcpp.cli.unsupported_flags import Outcome, asked_for
from kcpp.engine.bans import Ban, cliches, read_ban_file
from kcpp.engine.defaults import RequestDefaults
from kcpp.engine.generation_settings import GenerationSettings
from kcpp.engine.load_settings import LoadSettings
from kcpp.models import STARTER_MODEL, fetch_file, is_url
from kcpp.server.bodies import parse_object, settings_in
from kcpp.server.borrowed_fields import BorrowedFields
from kcpp.server.embeddings import EmbeddingFlags
from kcpp.server.unsupported import OFF_VALUES

Note = Callable[[str], None]

_PROMPT_LENGTH = 100


@dataclass(frozen=True)
class Options:
    """`model` is empty for a server without one."""

    model: str
    flags: Flags
    defaults: RequestDefaults
    given: Given


def options_from(given: Given, note: Note) -> Options:
    names_a_model = bool(given.values.get("model"))
    if given.validated()[FileSettings].ignore_missing:
        given = _without_missing_files(given, note)
    _note_idle_flags(given, note)
    given = Given({**given.values, **_fetched_files(given), **_placement(given)}, given.origins)
    flags = given.validated()
    for owner in DECLARED:
        try:
            flags[owner].check()
        except RequestError as error:
            raise given.blame(error, owner) from None
    model = _one_model(flags[ModelChoice].model, given)
    may_lack_it = flags[ModelChoice].no_model or names_a_model or flags[EmbeddingFlags].names_a_model
    if not model and not (flags[ProgramSettings].serves and may_lack_it):
        raise UsageError(f"No model given. To try a small one: kcpp --model {STARTER_MODEL} --launch")
    return Options(model, flags, _request_defaults(flags, given, note), given)


def _note_idle_flags(given: Given, note: Note) -> None:
    for key in sorted(given.typed & {"rpchost", "rpcport", "rpcdevice"}):
        note(f"--{key} has no effect without --rpcmode host. A client names its hosts with --rpctargets.")
    if given.values.get("usecpu") and given.values.get("rpctargets"):
        note("--rpctargets has no effect with --usecpu, which keeps the model on this machine's CPU.")
    for outcome in (Outcome.IGNORED, Outcome.OTHER):
        if flags := asked_for(outcome, given.values, given.typed):
            note(f"{outcome.value}: {', '.join(flag.names[0] for flag in flags)}.")


def _placement(given: Given) -> dict[str, Any]:
    flags = given.validated()
    choice, mode = flags[ModelChoice], flags[MachineSettings].rpc_mode
    if mode == "connect" and not flags[LoadSettings].rpc_hosts:
        raise UsageError(f"{given.label('rpcmode')}: give the hosts to connect to, as in --rpctargets HOST:PORT.")
    without_hosts = {"rpctargets": ""} if mode == "disabled" and "rpcmode" in given.typed else {}
    if choice.use_cpu:
        return {"gpulayers": 0, "device": "none", "overridetensors": "", "rpctargets": ""}
    return without_hosts | (
        {"gpulayers": -1, "tensor_split": [], "overridetensors": "", "moecpu": 0} if choice.autofit else {}
    )


def _input_files(given: Given) -> dict[str, str]:
    return {
        key: value
        for key, each in FLAGS.items()
        if (marker := marker_of(each.field, InputFile))
        and isinstance(value := given.values.get(key), str)
        and value
        and not marker.unless(value)
    }


def _fetched_files(given: Given) -> dict[str, str]:
    fetched = {}
    for key, source in _input_files(given).items():
        try:
            fetched[key] = str(fetch_file(source)) if is_url(source) else source
        except ModelError as error:
            raise UsageError(f"{given.label(key)}: {error}") from None
    return fetched


def _without_missing_files(given: Given, note: Note) -> Given:
    sources = _input_files(given)
    if isinstance(models := given.values.get("model"), list) and models:
        sources["model"] = str(models[0])
    missing = {key: source for key, source in sources.items() if is_missing(source)}
    for key, source in missing.items():
        note(f"{given.label(key)}: {source} does not exist, and is left out.")
    return given.only(lambda key: key not in missing)


def is_missing(source: str) -> bool:
    return not is_remote(source) and not os.path.exists(os.path.expanduser(source))  # noqa: PTH110, PTH111


def _one_model(sources: Sequence[str], given: Given) -> str:
    # The further parts of a split model are found from the first.
    for extra in sources[1:]:
        if not re.search(r"-\d{5}-of-\d{5}\.gguf", extra, re.IGNORECASE):
            problem = f"takes one model, and {extra} is no further part of it. Put a path with spaces in quotes."
            raise UsageError(f"{given.label('model')} {problem}")
    return sources[0] if sources else ""


def _request_defaults(flags: Flags, given: Given, note: Note) -> RequestDefaults:
    chosen, program = flags[GenerationFlags], flags[ProgramSettings]
    try:
        settings = _parse_gendefaults(chosen.gendefaults, note if "gendefaults" in given.origins else None)
    except RequestError as error:
        raise UsageError(f"{given.label('gendefaults')}: {error}") from None
    try:
        bans = _read_bans(chosen.banlist)
    except RequestError as error:
        raise UsageError(f"{given.label('banlist')}: {error}") from None
    forced = {name: getattr(settings, name) for name in settings.model_fields_set} if chosen.overwrite else {}
    continues_a_prompt = program.prompt is not None and not program.cli
    length = (chosen.length_limit or _PROMPT_LENGTH) if continues_a_prompt else chosen.default_length
    if length and "max_length" not in settings.model_fields_set:
        settings = settings.model_copy(update={"max_length": length})
    return RequestDefaults(settings, bans, program.shows_text, forced, chosen.length_limit)


def _parse_gendefaults(text: str, note: Note | None) -> GenerationSettings:
    """With `note`, an unknown field is no error: KoboldCpp's files keep their defaults for images here too."""
    fields: dict[str, Any] = dict(parse_object(text or "{}", "the value"))
    known = {name for field in GenerationSettings.model_fields for name in GenerationSettings.spellings(field)}
    known |= {"response_format", *OFF_VALUES, *BorrowedFields.model_fields} - {"add_bos_token"}
    if unknown := sorted(fields.keys() - known):
        if not note:
            raise RequestError("is no generation setting that this version supports", unknown[0])
        note(f"These fields of gendefaults are no settings for text, and are ignored: {', '.join(unknown)}.")
    return settings_in(fields)


def _read_bans(name: str) -> Sequence[str | Ban]:
    if not name:
        return ()
    return cliches() if name == "cliches" else read_ban_file(Path(os.path.expanduser(name)))  # noqa: PTH111
