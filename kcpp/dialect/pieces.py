"""A reply in pieces, with their log-probabilities and how the reply ended."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from kcpp.engine.library import utf8
from kcpp.engine.values import Event, Finished, FinishReason, PromptScores, Text, TokenScore, ToolCallDelta

Json = dict[str, Any]

_FINISH_REASONS = {
    FinishReason.END_TOKEN: "stop",
    FinishReason.STOP_STRING: "stop",
    FinishReason.CRITERION: "stop",
    FinishReason.LENGTH: "length",
    FinishReason.CANCELLED: "length",
    FinishReason.ERROR: "error",
    FinishReason.CONFLICT: "conflict",
}
_IMPOSSIBLE = -9999.0  # JSON has no minus infinity, and this is what OpenAI sends for it


@dataclass
class Piece:
    index: int
    offset: int = 0  # of the text within its reply, in characters
    text: str = ""
    scores: list[TokenScore] | None = None
    reasoning: str = ""
    tool_calls: list[ToolCallDelta] = field(default_factory=list)
    finished: Finished | None = None
    has_called: bool = False  # in a reply's last piece: whether the reply holds a tool call
    tokens: list[int] = field(default_factory=list)  # if the request asked for them

    @property
    def failure(self) -> str | None:
        return self.finished.detail if self.finished and self.finished.reason is FinishReason.ERROR else None

    @property
    def finish_reason(self) -> str | None:
        reason = _FINISH_REASONS[self.finished.reason] if self.finished else None
        return "tool_calls" if reason == "stop" and self.has_called else reason

    def report(self) -> Json:
        """The fields that Kobold's results and OpenAI's choices have beside the text."""
        logprobs = None if self.scores is None else logprobs_object(self.text, self.scores, self.offset)
        return {"finish_reason": self.finish_reason, "logprobs": logprobs} | self.extras()

    def extras(self) -> Json:
        """What kcpp adds to the end of a reply, under the same names in every dialect."""
        if not (finished := self.finished):
            return {}
        return {
            "seed": finished.seed,
            "antislop": {"rewinds": sum(finished.rewinds.values()), "phrases": finished.rewinds},
        }

    def extend(self, piece: "Piece") -> None:
        self.text += piece.text
        self.reasoning += piece.reasoning
        self.tokens += piece.tokens
        self.finished, self.has_called = piece.finished, piece.has_called
        if piece.scores is not None:
            self.scores = self.scores or []
            self.scores += piece.scores
        for delta in piece.tool_calls:
            if delta.index < len(self.tool_calls):
                call = self.tool_calls[delta.index]
                self.tool_calls[delta.index] = replace(call, arguments=call.arguments + delta.arguments)
            else:
                self.tool_calls.append(delta)


class PieceMaker:
    """Turns the events of one reply into its pieces. The last has no text, and says how the reply ended."""

    def __init__(self, index: int, echo: str, has_scores: bool) -> None:
        self._index, self._echo, self._has_scores = index, echo, has_scores
        self._offset, self._has_called = len(echo), False

    def empty(self) -> Piece:
        """To extend into the whole reply."""
        return Piece(self._index, scores=[] if self._has_scores else None)

    def opening(self) -> Piece | None:
        """An echo that needs no scores comes before any event."""
        return Piece(self._index, text=self._echo) if self._echo and not self._has_scores else None

    def piece_for(self, event: Event) -> Piece | None:
        if isinstance(event, PromptScores):
            return Piece(self._index, 0, self._echo, list(event.scores))
        if isinstance(event, Finished):
            return Piece(self._index, self._offset, finished=event, has_called=self._has_called)
        if not isinstance(event, Text) or not (
            event.text or event.reasoning or event.tool_calls or event.tokens or self._has_scores
        ):
            return None
        scores, calls = list(event.scores) if self._has_scores else None, list(event.tool_calls)
        piece = Piece(self._index, self._offset, event.text, scores, event.reasoning, calls, tokens=list(event.tokens))
        self._offset += len(event.text)
        self._has_called |= bool(calls)
        return piece


def logprobs_object(text: str, scores: Sequence[TokenScore], offset: int = 0) -> Json:
    """Both of OpenAI's forms in one object, as KoboldCpp sends them."""
    content = score_entries(scores)
    return {
        "content": content,
        "tokens": [entry["token"] for entry in content],
        "token_ids": [entry["token_id"] for entry in content],
        "token_logprobs": [entry["logprob"] for entry in content],
        "top_logprobs": [
            None if entry["logprob"] is None else {top["token"]: top["logprob"] for top in entry["top_logprobs"]}
            for entry in content
        ],
        "text_offset": _offsets(text, scores, offset),
    }


def score_entries(scores: Sequence[TokenScore]) -> list[Json]:
    return [_entry(score) | {"top_logprobs": list(map(_entry, score.alternatives))} for score in scores]


def _entry(score: TokenScore) -> Json:
    return {
        "token": score.spelling.decode(errors="backslashreplace"),
        "token_id": score.token,
        "logprob": None if score.logprob is None else max(score.logprob, _IMPOSSIBLE),
        "bytes": list(score.spelling),
    }


def _offsets(text: str, scores: Sequence[TokenScore], offset: int) -> list[int]:
    data, cursor, offsets = utf8(text), 0, []
    for score in scores:
        offsets.append(offset)
        # BOS and other control tokens take no room, and a tokenizer may put a space before a prompt's first word.
        for spelled in (score.spelling, score.spelling.removeprefix(b" "), "\ufffd".encode()):
            if data.startswith(spelled, cursor):
                cursor += len(spelled)
                offset += sum(byte & 0xC0 != 0x80 for byte in spelled)
                break
    return offsets
