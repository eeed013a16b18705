"""Rewrites the library's typed keywords from the settings' declarations. A test fails when they are stale."""

import textwrap
import types
import typing
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Union

from kcpp._library.keywords import without_flags
from kcpp._settings import Flag, Settings, marker_of
from kcpp.dialect.chat_fields import ChatOptions
from kcpp.engine import generation_settings as generation
from kcpp.engine.load_settings import LoadSettings

MODULE = Path(__file__).resolve().parents[1] / "kcpp/_library/options.py"
_WIDTH = 120

_FAMILIAR = {
    "max_length": "max_tokens",
    "stop_sequence": "stop",
    "sampler_seed": "seed",
    "rep_pen": "repetition_penalty",
    "rep_pen_range": "repetition_penalty_range",
    "typical": "typical_p",
    "nsigma": "top_n_sigma",
    "banned_tokens": "banned_strings",
}
# `n` is an argument of its own, the log goes to `logging`, and the others are about a server's clients.
_LEFT_OUT = ("n", "log_level", "grammar_retain_state", "state_slots", "mmproj_was_found")
_OF_A_DRAW = ("sampler_seed", "min_tokens", "ban_eos_token", "bypass_eos")
_OF_A_PLAIN_PROMPT = ("echo", "suffix", "suffix_first", "n_keep")
_TYPES = {
    "stop_sequence": "str | Sequence[str]",
    "banned_tokens": "Sequence[str | Mapping[str, Any]]",
    "json_schema": "Any",
    "lora": "AdapterChoice",
    "control_vectors": "AdapterChoice",
    "gpu_layers": 'int | Literal["all"]',
    "draft_gpu_layers": 'int | Literal["all"]',
    "metadata_overrides": "str | Sequence[str] | Mapping[str, str | float]",
    "mmproj": "Source",
    "draft_model": "Source",
    "cache_dir": "Source",
}
_MEANINGS = {
    "max_length": "The most tokens to write. Default: the context's size.",
    "max_context_length": "A smaller context for this call, of at least 16 tokens.",
    "context_overflow": "What a prompt that is too long gets. Default: an error.",
    "cache_key": "Shifted and spliced text is reused only among calls that have the same key.",
    "json_schema": "A JSON Schema, or a type that pydantic knows. The reply's `parsed` is then of that type.",
    "logit_bias": "Added to the logits of these token ids, within -100 to 100. Minus infinity bans one.",
    "custom_token_bans": "Token ids that are never drawn.",
    "lora": "The loaded LoRAs to apply: names, or names with scales. Those that are left out are off.",
    "control_vectors": "The same, for control vectors.",
    "vocabulary_only": "Load no weights: only tokenize and render chats.",
    "no_disk_cache": "Keep no conversations on disk. Default: true, unless there is a `cache_dir`.",
    "metadata_overrides": "Replace the file's metadata: values by key, or as KEY=TYPE:VALUE.",
}


@dataclass(frozen=True)
class Keyword:
    name: str
    kind: str
    meaning: str
    flag: str = ""


_HOOKS = (
    Keyword("logits_processors", "Sequence[LogitsProcessor]", "Change the logits before each draw, in order."),
    Keyword("stopping_criteria", "Sequence[StoppingCriterion]", "Any of them ends the reply by returning true."),
    Keyword("drafter", "Drafter", "Guesses the next tokens, which changes only the speed."),
)
_MEDIA = (
    Keyword("images", "Sequence[MediaFile]", "Paths, files' bytes or Pillow's images. `<__media__>` marks a place."),
    Keyword("audio", "Sequence[Source | bytes]", "Sounds, in the same way, after the images."),
)
_OF_A_CHAT = (
    Keyword("tools", "Sequence[Tool]", "Functions with annotations and a docstring, or objects in OpenAI's form."),
    Keyword("tool_choice", "str | Mapping[str, Any]", "`auto`, `none`, `required`, a tool's name, or OpenAI's object."),
    Keyword("parallel_tool_calls", "bool", "A reply may hold several calls. Default: True."),
    Keyword("chat_template", "str", "Jinja, in place of the model's own template."),
)
_OF_A_LOAD = (
    Keyword("on_progress", "Callable[[Progress], object]", "Is told how far the load is. An exception cancels it."),
    Keyword("lora", "AdapterSources", "LoRAs to load: sources, or sources with scales.", "--lora"),
    Keyword("control_vectors", "AdapterSources", "The same, for control vectors.", "--control-vector"),
    Keyword("chat_template", "str", "Jinja, in place of the model's own template."),
    Keyword("download_dir", "Source", "Where to keep downloaded and converted models.", "--downloaddir"),
    Keyword("no_certify", "bool", "Download without checking the other server's certificate.", "--nocertify"),
    Keyword("forced_version", "int", "Read a file from before GGUF as this version.", "--forceversion"),
)

_OPENING = '''"""The library's keywords. `make docs` writes this file from the settings' declarations."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypedDict

from kcpp._library.kinds import (
    AdapterChoice,
    AdapterSources,
    Drafter,
    LogitsProcessor,
    MediaFile,
    Source,
    StoppingCriterion,
    Tool,
)
from kcpp._library.results import Progress
'''


def _written(kind: Any) -> str:
    """A type as source, without None, and with any sequence or mapping in place of a list or a dict."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is Annotated:
        return _written(arguments[0])
    if origin is Literal:
        return "Literal[" + ", ".join(f'"{each}"' for each in arguments) + "]"
    if origin in (Union, types.UnionType):
        return " | ".join(_written(each) for each in arguments if each is not types.NoneType)
    if origin:
        name = {list: "Sequence", dict: "Mapping"}[origin]
        return f"{name}[{', '.join(map(_written, arguments))}]"
    return {int: "int", float: "float", bool: "bool", str: "str", Any: "Any"}[kind]


def _keywords(group: type[Settings], names: Iterable[str]) -> Iterator[Keyword]:
    for name in (name for name in names if name not in _LEFT_OUT):
        field = group.model_fields[name]
        flag = marker_of(field, Flag)
        kind = _TYPES.get(name) or ("str | Sequence[str]" if flag and flag.joins else _written(field.annotation))
        meaning = without_flags(field.description or "")
        for setting, familiar in _FAMILIAR.items():
            meaning = meaning.replace(f"`{setting}`", f"`{familiar}`")
        if flag and flag.metavar == "MIB":
            meaning += " In MiB."
        if not flag and field.default not in (None, "", [], {}):
            meaning += f" Default: {field.default}."
        yield Keyword(_FAMILIAR.get(name, name), kind, _MEANINGS.get(name, meaning), flag.names[0] if flag else "")


def load_keywords() -> list[Keyword]:
    return [*_OF_A_LOAD, *_keywords(LoadSettings, LoadSettings.model_fields)]


def _typed_dict(name: str, base: str, meaning: str, keywords: Iterable[Keyword]) -> str:
    lines = [f"class {name}({base}, total=False):", f'    """{meaning}"""', ""]
    for each in keywords:
        lines.append(f"    {each.name}: {each.kind}{'' if each.kind == 'Any' else ' | None'}")
        lines += textwrap.wrap(f'"""{each.meaning}"""', _WIDTH, initial_indent="    ", subsequent_indent="    ")
    return "\n".join(lines) + "\n"


def source() -> str:
    every = generation.GenerationSettings
    stages = (generation.SamplerSettings, generation.RepetitionSettings, generation.SteeringSettings)
    of_a_draw = [name for group in (*stages, generation.GrammarSettings) for name in group.model_fields]
    of_a_draw += _OF_A_DRAW
    shared = [name for group in generation.GROUPS for name in group.model_fields]
    shared = [name for name in shared if name not in (*of_a_draw, *_OF_A_PLAIN_PROMPT)]
    of_a_chat = [*_OF_A_CHAT, *_keywords(ChatOptions, ChatOptions.model_fields)]
    classes = [
        ("SamplingOptions", "TypedDict", "How tokens are drawn.", [*_keywords(every, of_a_draw), *_HOOKS]),
        ("_ReplyOptions", "SamplingOptions", "For completions and chats alike.", [*_keywords(every, shared), *_MEDIA]),
        ("CompletionOptions", "_ReplyOptions", "How a prompt is continued.", _keywords(every, _OF_A_PLAIN_PROMPT)),
        ("ChatOptions", "_ReplyOptions", "How a chat is rendered and answered.", of_a_chat),
        ("LoadOptions", "TypedDict", "How a model is found, placed and run.", load_keywords()),
    ]
    return "\n\n".join([_OPENING, *(_typed_dict(*each) for each in classes)])


if __name__ == "__main__":
    MODULE.write_text(source(), encoding="utf-8")
