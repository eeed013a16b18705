"""Checks the names of keywords, and words errors in them."""

import contextlib
import difflib
import functools
import inspect
import io
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, ParamSpec, TypeVar

import numpy as np

from kcpp._errors import KcppError, RequestError
from kcpp._settings import Flag, marker_of
from kcpp.dialect.chat_fields import ChatOptions
from kcpp.engine.generation_settings import GenerationSettings
from kcpp.engine.load_settings import LoadSettings

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_SPELLINGS = {
    spelling: group.spellings(name)
    for group in (GenerationSettings, ChatOptions)
    for name in group.model_fields
    for spelling in group.spellings(name)
}
_FOR_FLAGS = {
    spelling: name
    for name, field in LoadSettings.model_fields.items()
    if (flag := marker_of(field, Flag))
    for spelling in flag.names
} | {
    "--model": "kcpp.load",
    "--embeddingsmodel": "kcpp.load_embedder",
    "--embeddingsmaxctx": "context_size",
    "--pooling": "pooling",
    "--lora": "lora",
    "--control-vector": "control_vectors",
    "--forceversion": "forced_version",
    "--nocertify": "no_certify",
    "--downloaddir": "download_dir",
}
_FLAG = re.compile(r"(?<![\w/\\.-])--[a-z][\w-]*")
_KEYWORDS = {"template_source": "chat_template", "template_variables": "chat_template_kwargs"}  # for native fields
_ADVICE = {
    "n": "complete_many and chat_many give several replies.",
    "stream": "stream and stream_chat give a reply as it is written.",
    "response_format": "Did you mean 'json_schema'?",
    "system": "Give it as a first message with the role 'system'.",
    "n_ctx": "Did you mean 'context_size'?",
}


class Keywords:
    """Those that a typed dict declares, under any of their names."""

    def __init__(self, declared: Any) -> None:
        self._usual = {each: name for name in declared.__annotations__ for each in _SPELLINGS.get(name, (name,))}

    def checked(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """By their usual names, and without those that are None. Raises TypeError."""
        _refuse_unknown(given, self._usual)
        spelled: dict[str, str] = {}
        for spelling in (spelling for spelling, value in given.items() if value is not None):
            if (other := spelled.setdefault(self._usual[spelling], spelling)) != spelling:
                raise TypeError(f"{other!r} and {spelling!r} are the same setting. Give one of them.")
        return {name: _plain(given[spelling]) for name, spelling in spelled.items()}


def _plain(value: Any) -> Any:
    if isinstance(value, Iterator) and not isinstance(value, io.IOBase):  # each prompt of a call reads it again
        return list(value)
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _refuse_unknown(given: Mapping[str, Any], known: Collection[str]) -> None:
    for name in (name for name in given if name not in known):
        flagged = _FOR_FLAGS.get(f"--{name}") or _FOR_FLAGS.get(f"--{name.replace('_', '-')}", "")
        nearest = [flagged] if flagged in known else difflib.get_close_matches(name, known, 1)
        advice = f"Did you mean {nearest[0]!r}?" if nearest else ""
        if name in _SPELLINGS:
            advice = "That setting is not for this call."
        raise TypeError(f"Unexpected keyword {name!r}. {_ADVICE.get(name, advice)}".strip())


def suggesting(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Gives a function that spells out its keywords the same error for an unknown one."""
    known = list(inspect.signature(function).parameters)

    @functools.wraps(function)
    def checked(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        _refuse_unknown(keywords, known)
        return function(*arguments, **keywords)

    return checked


def without_flags(text: str) -> str:
    return _FLAG.sub(lambda flag: f"`{_FOR_FLAGS[flag[0]]}`" if flag[0] in _FOR_FLAGS else flag[0], text)


@contextlib.contextmanager
def in_callers_words(given: Collection[str] = ()) -> Iterator[None]:
    """An error names keywords in place of flags, and a setting as it was spelled."""
    try:
        yield
    except RequestError as error:
        name, dot, inner = (error.field or "").partition(".")
        spelled = next((each for each in _SPELLINGS.get(name, ()) if each in given), _KEYWORDS.get(name, name))
        error.problem, error.field = without_flags(error.problem), spelled + dot + inner or None
        error.args = (error.problem, error.field)
        raise
    except KcppError as error:
        error.args = (without_flags(str(error)),)
        raise
