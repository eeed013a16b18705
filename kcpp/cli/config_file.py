"""Reads and writes KoboldCpp's .kcpps and .kcppt files: one JSON object, with a key for each flag."""

import difflib
import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from kcpp._bounded import LARGEST_SMALL_FILE
from kcpp._errors import ModelError, RequestError
from kcpp._files import PRIVATE, write_whole
from kcpp._settings import Flags, InputFile, marker_of
from kcpp.cli.flags import FLAGS, SPELLINGS, UsageError
from kcpp.models import fetch_file, is_url, without_secrets
from kcpp.server.admin_folder import CONFIG_SUFFIXES
from kcpp.server.bodies import parse_object

BACKENDS = ("usecpu", "usecuda", "usevulkan", "useclblast")

_VERSION_KEY, _VERSION = "kcpp_version", 1
_USUAL_PORT = 5001
_COMMAND_LINE_ONLY = (
    *("onready", "config", "exportconfig", "exporttemplate"),
    *("analyze", "doctor", "unpack", "listdevices", "showcache", "clearcache", "convert", "quantize"),
)
_HORDE_KEYS = ("hordemodelname", "hordegenlen", "hordemaxctx", "hordekey", "hordeworkername")
_NUMBER_LISTS = ("tensor_split", "ropeconfig")
_PATH_KEYS = ("model", "ssl", "admindir", "baseconfig", "draftmodel")
_SCALED_PATH_KEYS = ("lora-scaled", "control-vector-scaled")
_NOT_IN_TEMPLATES = (
    *BACKENDS,
    *("tensor_split", "draftgpusplit", "splitmode", "nommq", "usemmap", "usemlock", "debugmode", "ssl", "maingpu"),
    *("device", "overridetensors", "blasthreads", "numa", "rambudget", "nommap", "loadmode", "moecache"),
    *("noavx2", "failsafe", "rpcmode", "rpctargets", "rpchost", "rpcport", "rpcdevice"),
    *("cachedir", "cacheram", "cachedisk", "cachewrites", "draftdevice", "draftgpulayers", "downloaddir", "nocertify"),
    *("password", "adminpassword", "hordekey", "hordeworkername", "hordeconfig"),
)


def is_config(source: str) -> bool:
    return without_secrets(source).lower().endswith(CONFIG_SUFFIXES)


def read_config(source: str, note: Callable[[str], None]) -> dict[str, Any]:
    """The values that the file sets, under today's keys."""
    name = without_secrets(source)
    try:
        path = fetch_file(source) if is_url(source) else Path(os.path.expanduser(source))  # noqa: PTH111
        with path.open("rb") as file:
            data = file.read(LARGEST_SMALL_FILE + 1)
        if len(data) > LARGEST_SMALL_FILE or data.startswith(b"GGUF"):
            raise UsageError(f"{name} is no config file. For a model, write --model {name}")
        stored = parse_object(data, name)
    except OSError as error:
        raise UsageError(f"Cannot read {name}: {error.strerror}.") from None
    except (RequestError, ModelError) as error:
        raise UsageError(f"{error}{_advice(str(error))}") from None
    if isinstance(version := stored.get(_VERSION_KEY), int) and version > _VERSION:
        raise UsageError(f"A newer kcpp wrote {name} (format {version}; this one reads up to {_VERSION}). Update kcpp.")

    values = _modernized({key: value for key, value in stored.items() if value is not None and value != ""})
    if values.get("onready"):
        note(f"{name} has an `onready` command, which is not run: a config file never runs one.")
    for key in values.keys() - SPELLINGS.keys():
        if close := difflib.get_close_matches(key, FLAGS, 1, 0.88):
            note(f"{name} has the unknown key {json.dumps(key)}, which is ignored. Did you mean {close[0]}?")
    dropped = (*_COMMAND_LINE_ONLY, *(BACKENDS if stored.get("istemplate") else ()))
    values = {key: _shaped(key, value) for key, value in values.items() if key in SPELLINGS and key not in dropped}
    return {key: value if is_url(source) else _located(key, value, path.parent) for key, value in values.items()}


def _advice(problem: str) -> str:
    if "codec can't decode" in problem:
        return ". Save it as UTF-8."
    return ". In a path, write / or \\\\ for each \\." if "escape" in problem else ""


def _modernized(stored: dict[str, Any]) -> dict[str, Any]:
    values = dict(stored)
    # Old files hold 100 here, from when it was only the length of --prompt. As --genlimit, it would cut every reply.
    values.pop("promptlimit", None)
    for key, names in SPELLINGS.items():
        for alias in (name.removeprefix("--") for name in names[1:] if name.startswith("--")):
            if alias in values:
                old = values.pop(alias)
                values[key] = old if values.get(key, False) is False else values[key]
    if isinstance(values.get("sdgendefaults"), str | dict):
        values.setdefault("gendefaults", values.pop("sdgendefaults"))
    for old_key in ("flashattention", "useswa"):
        if old_key in values:
            values.setdefault(f"no{old_key.removeprefix('use')}", not values.pop(old_key))
    if isinstance(cuda := values.get("usecuda"), list):
        values |= {word: True for word in ("lowvram", "nommq") if word in cuda}
        values |= {"splitmode": "row"} if "rowsplit" in cuda else {}
    if isinstance(values.get("hordeconfig"), list):
        values |= dict(zip(_HORDE_KEYS, values.pop("hordeconfig"), strict=False))
    if values.get("rpcmode") in ("disabled", "host"):
        values.pop("rpctargets", None)  # a launcher keeps what was once typed there
    if values.get("skiplauncher"):
        values.pop("showgui", None)
    if model := values.pop("model_param", None) or values.pop("model", None):
        values["model"] = model
    if (port := values.pop("port_param", _USUAL_PORT)) != _USUAL_PORT:
        values["port"] = port
    return values


def _shaped(key: str, value: Any) -> Any:
    """People write one value for a list, and a password of digits without quotes."""
    if key not in FLAGS:
        return value
    # A flag whose value may be left out was once a switch.
    if isinstance(value, bool) and (bare := FLAGS[key].flag.bare) is not None:
        return bare if value else 0 if bare.isdecimal() else None
    if FLAGS[key].flag.joins and isinstance(value, list) and all(isinstance(each, str) for each in value):
        return ",".join(value)
    if FLAGS[key].is_list and (isinstance(value, str) or (key in _NUMBER_LISTS and type(value) in (int, float))):
        return [value]
    return str(value) if FLAGS[key].field.annotation is str and type(value) is int else value


def _located(key: str, value: Any, folder: Path) -> Any:
    """A relative path starts at the working directory, as in KoboldCpp. If nothing is there, it starts at the file."""
    if key in _SCALED_PATH_KEYS and isinstance(value, list):
        scaled = (str(each).rpartition(":") for each in value)
        return [f"{_located('model', path, folder) if path else ''}{colon}{scale}" for path, colon, scale in scaled]
    if key not in _PATH_KEYS and (key not in FLAGS or marker_of(FLAGS[key].field, InputFile) is None):
        return value
    if isinstance(value, list):
        return [_located(key, each, folder) for each in value]
    # Unlike Path.exists, this is false for a text that is too long to be a name.
    exists = os.path.exists
    return str(folder / value) if isinstance(value, str) and not exists(value) and exists(folder / value) else value


def write_config(name: str, flags: Flags, given: Mapping[str, Any], is_template: bool) -> Path:
    values = {**given, **{key: getattr(flags[each.owner], each.name) for key, each in FLAGS.items()}}
    if len(values["loramult"]) == 1:  # KoboldCpp takes one number
        values["loramult"] = values["loramult"][0]
    values |= {"model_param": next(iter(values["model"]), ""), "port_param": values["port"], "istemplate": is_template}
    if is_template:
        values = {key: value for key, value in values.items() if key not in _NOT_IN_TEMPLATES}
        values |= {"gpulayers": -1, "threads": -1}
    # KoboldCpp has no value for an automatic context, and takes its own default for a missing key.
    left_out = (*_COMMAND_LINE_ONLY, *(() if values["contextsize"] else ("contextsize",)))
    stored = {key: value for key, value in values.items() if key not in left_out and value is not None}
    stored[_VERSION_KEY] = _VERSION

    suffix = CONFIG_SUFFIXES[is_template]
    path = Path(os.path.expanduser(name if name.lower().endswith(suffix) else name + suffix))  # noqa: PTH111
    has_secrets = any(map(stored.get, ("password", "adminpassword", "hordekey")))
    try:
        write_whole(
            path, f"{json.dumps(stored, indent=2, sort_keys=True)}\n".encode(), PRIVATE if has_secrets else None
        )
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None
    return path
