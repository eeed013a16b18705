"""What the library gives back."""

import json
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias

from pydantic import TypeAdapter, ValidationError

from kcpp._errors import ReplyError
from kcpp._library.tools import typed_arguments
from kcpp.dialect.parts import function_call, whole_arguments
from kcpp.dialect.pieces import Json, Piece
from kcpp.dialect.shapes import Shape, usage_fields
from kcpp.engine import values
from kcpp.engine.values import ToolCallDelta, Usage

FinishReason: TypeAlias = Literal["stop", "length", "tool_calls", "cancelled", "conflict"]


@dataclass(frozen=True)
class Origin:
    """What a result needs to know of its request."""

    shape: Shape
    envelope: Json
    echo: str
    prefill: str
    parsed_as: Any  # a type that pydantic knows, or None for plain JSON
    functions: Mapping[str, Callable[..., object]]


class _Sourced:
    """Keeps what the methods need out of the fields, which are all public."""

    _origin: Origin
    _piece: Piece
    _is_first: bool


@dataclass(frozen=True)
class TokenScore:
    """A token and its natural log-probability, which a prompt's first token lacks."""

    token: int
    text: str
    bytes: bytes
    logprob: float | None
    alternatives: list["TokenScore"]


@dataclass(frozen=True)
class ToolCall(_Sourced):
    """A call that the model wants made. `arguments` is JSON."""

    id: str
    name: str
    arguments: str

    @property
    def parsed(self) -> dict[str, Any]:
        """The arguments by name, as the types that the function's annotations give. Raises ReplyError."""
        if (arguments := whole_arguments(self.arguments)) is None:
            raise ReplyError(f"The call of {self.name} was cut short: {self.arguments}")
        function = self._origin.functions.get(self.name) if hasattr(self, "_origin") else None
        try:
            return typed_arguments(function, arguments) if function else arguments
        except ValidationError as error:
            raise ReplyError(f"The call of {self.name} is not valid: {_first_problem(error)}") from error


@dataclass(frozen=True)
class Chunk(_Sourced):
    """More of a reply, which is never taken back. Only the last has a `finish_reason` and a `usage`."""

    text: str
    reasoning: str
    tool_calls: list[ToolCallDelta]
    tokens: list[int]
    logprobs: list[TokenScore]
    finish_reason: FinishReason | None
    usage: Usage | None

    def to_openai(self) -> dict[str, Any]:
        """As a chunk of OpenAI's completions or chat completions."""
        shape = self._origin.shape
        rest = {"object": shape.chunk_object, "choices": [shape.chunk(self._piece, self._is_first)]}
        return self._origin.envelope | rest | (usage_fields(self.usage) if self.usage else {})


@dataclass(frozen=True)
class Reply(_Sourced):
    """A whole reply. `tokens` include an end token or a stop string's. `rewinds` counts how often each ban struck."""

    text: str
    reasoning: str
    tool_calls: list[ToolCall]
    tokens: list[int]
    logprobs: list[TokenScore]
    finish_reason: FinishReason
    stop_string: str | None
    usage: Usage
    seed: int
    rewinds: dict[str, int]

    def __str__(self) -> str:
        return self.text

    @property
    def parsed(self) -> Any:
        """The text as JSON, or as the type that `json_schema` was. Raises ReplyError."""
        origin, is_cut = self._origin, self.finish_reason in ("length", "cancelled")
        opening = origin.prefill if origin.prefill.lstrip().startswith(("{", "[")) else ""
        text = opening + self.text.removeprefix(origin.echo)
        try:
            if is_cut and text[-1:].isdigit():
                raise ValueError("a number may have more digits")
            return json.loads(text) if origin.parsed_as is None else TypeAdapter(origin.parsed_as).validate_json(text)
        except ValueError as error:
            cause = f"was cut short ({self.finish_reason})" if is_cut else "is not valid"
            problem = _first_problem(error) if isinstance(error, ValidationError) else error
            raise ReplyError(f"The reply {cause}: {problem}") from error

    @property
    def message(self) -> dict[str, Any]:
        """The assistant's turn, to append to a chat."""
        calls = [function_call(call.id, call.name, call.arguments) for call in self.tool_calls]
        optional = {"reasoning_content": self.reasoning, "tool_calls": calls}
        return {"role": "assistant", "content": self.text} | {name: each for name, each in optional.items() if each}

    def to_openai(self) -> dict[str, Any]:
        """As one of OpenAI's completions or chat completions."""
        shape = self._origin.shape
        rest = {"object": shape.whole_object, "choices": [shape.whole(self._piece)]}
        return self._origin.envelope | rest | usage_fields(self.usage)


@dataclass(frozen=True)
class Score:
    """How likely the model finds a text."""

    logprobs: list[TokenScore]

    @property
    def logprob(self) -> float:
        return math.fsum(each.logprob or 0 for each in self.logprobs)

    @property
    def perplexity(self) -> float:
        try:
            return math.exp(-self.logprob / sum(each.logprob is not None for each in self.logprobs))
        except OverflowError:
            return math.inf


@dataclass(frozen=True)
class SpecialTokens:
    """None for each that the model lacks. Any of `ends` ends a reply."""

    bos: int | None
    eos: int | None
    eot: int | None
    newline: int | None
    separator: int | None
    padding: int | None
    mask: int | None
    fim_prefix: int | None
    fim_middle: int | None
    fim_suffix: int | None
    ends: frozenset[int]
    adds_bos: bool


@dataclass(frozen=True)
class Adapter:
    """A loaded LoRA or control vector. Calls that do not choose get it at `scale`."""

    name: str
    path: Path
    kind: Literal["lora", "control_vector"]
    scale: float
    layers: tuple[int, int] | None


@dataclass(frozen=True)
class Progress:
    """How far a load has come with one file. `fraction` is None while the whole is not known."""

    stage: Literal["downloading", "converting", "loading"]
    name: str
    fraction: float | None


@dataclass(frozen=True)
class Ranked:
    """A document, by its place in the list that was given. `score` is the sigmoid of `logit`."""

    index: int
    document: str
    score: float
    logit: float


def chunk_of(piece: Piece, origin: Origin, is_first: bool) -> Chunk:
    reason, usage = (_reason(piece), piece.finished.usage) if piece.finished else (None, None)
    chunk = Chunk(
        piece.text, piece.reasoning, list(piece.tool_calls), list(piece.tokens), _scores(piece), reason, usage
    )
    vars(chunk).update(_origin=origin, _piece=piece, _is_first=is_first)
    return chunk


def reply_of(whole: Piece, origin: Origin) -> Reply:
    assert whole.finished
    finished = whole.finished
    reply = Reply(
        whole.text,
        whole.reasoning,
        [ToolCall(call.id, call.name, call.arguments) for call in whole.tool_calls],
        list(whole.tokens),
        _scores(whole),
        _reason(whole),
        finished.detail if finished.reason is values.FinishReason.STOP_STRING else None,
        finished.usage,
        finished.seed,
        dict(finished.rewinds),
    )
    for each in (reply, *reply.tool_calls):
        vars(each).update(_origin=origin, _piece=whole)
    return reply


def _reason(last: Piece) -> Any:
    """OpenAI has no word for a cancelled reply."""
    is_cancelled = last.finished and last.finished.reason is values.FinishReason.CANCELLED
    return "cancelled" if is_cancelled else last.finish_reason


def _scores(piece: Piece) -> list[TokenScore]:
    return list(map(_score, piece.scores or ()))


def _score(score: values.TokenScore) -> TokenScore:
    text = score.spelling.decode(errors="replace")
    return TokenScore(score.token, text, score.spelling, score.logprob, list(map(_score, score.alternatives)))


def _first_problem(error: ValidationError) -> str:
    first = error.errors()[0]
    return ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))
