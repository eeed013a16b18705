"""A generation as the dialects send it: pieces of each reply, with their log-probabilities and how the reply ended."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from kcpp.engine.library import utf8
from kcpp.engine.remote import Generation
from kcpp.engine.values import Finished, FinishReason, PromptScores, Text, TokenScore

Json = dict[str, Any]

_FINISH_REASONS = {
    FinishReason.END_TOKEN: "stop",
    FinishReason.STOP_STRING: "stop",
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
    finished: Finished | None = None

    @property
    def failure(self) -> str | None:
        return self.finished.detail if self.finished and self.finished.reason is FinishReason.ERROR else None

    def report(self) -> Json:
        """The fields that every dialect puts beside the text."""
        fields: Json = {"finish_reason": None, "logprobs": self._logprobs()}
        if finished := self.finished:
            fields["finish_reason"] = _FINISH_REASONS[finished.reason]
            fields["seed"] = finished.seed
            fields["antislop"] = {"rewinds": sum(finished.rewinds.values()), "phrases": finished.rewinds}
        return fields

    def _logprobs(self) -> Json | None:
        """Both of OpenAI's forms in one object, as KoboldCpp sends them."""
        if self.scores is None:
            return None
        content = [_entry(score) | {"top_logprobs": list(map(_entry, score.alternatives))} for score in self.scores]
        return {
            "content": content,
            "tokens": [entry["token"] for entry in content],
            "token_ids": [entry["token_id"] for entry in content],
            "token_logprobs": [entry["logprob"] for entry in content],
            "top_logprobs": [
                None if entry["logprob"] is None else {top["token"]: top["logprob"] for top in entry["top_logprobs"]}
                for entry in content
            ],
            "text_offset": _offsets(self.text, self.scores, self.offset),
        }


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


@dataclass
class Choices:
    generation: Generation
    has_scores: bool
    echo: str | None
    texts: dict[int, str] = field(default_factory=dict)  # what the model has written so far
    has_failed: bool = False

    async def pieces(self) -> AsyncIterator[Piece]:
        """Each reply's last piece has no text, and says how it ended."""
        if self.echo and not self.has_scores:
            for index in range(self.generation.replies):
                yield Piece(index, text=self.echo)
        async for index, event in self.generation:
            written = self.texts.setdefault(index, "")
            offset = len(self.echo or "") + len(written)
            if isinstance(event, PromptScores):
                yield Piece(index, 0, self.echo or "", list(event.scores))
            elif isinstance(event, Text) and (event.text or self.has_scores):
                self.texts[index] += event.text
                yield Piece(index, offset, event.text, list(event.scores) if self.has_scores else None)
            elif isinstance(event, Finished):
                self.has_failed |= event.reason is FinishReason.ERROR
                yield Piece(index, offset, finished=event)

    async def wholes(self) -> list[Piece]:
        wholes = [Piece(index, scores=[] if self.has_scores else None) for index in range(self.generation.replies)]
        async for piece in self.pieces():
            whole = wholes[piece.index]
            whole.text += piece.text
            whole.finished = piece.finished
            if whole.scores is not None:
                whole.scores += piece.scores or []
        return wholes
