"""A generation as the dialects send it: pieces of each reply, with their log-probabilities and how the reply ended."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from kcpp._errors import EngineError
from kcpp.engine.generation_settings import GenerationSettings
from kcpp.engine.library import utf8
from kcpp.engine.remote import Generation
from kcpp.engine.values import (
    Event,
    Finished,
    FinishReason,
    PromptScores,
    Reading,
    Text,
    TokenScore,
    ToolCallDelta,
    Usage,
)
from kcpp.server.counts import total
from kcpp.server.jobs import Job
from kcpp.server.state import Served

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


class Choices:
    """The replies to one request. Each prompt's `n` replies are numbered in a row."""

    def __init__(
        self,
        served: Served,
        settings: GenerationSettings,
        generations: Sequence[Generation],
        echoes: Sequence[str],
        job: Job,
    ) -> None:
        self.served = served
        self.settings = settings
        self.count = len(generations) * settings.n
        self._echoes = [echo for echo in echoes for _ in range(settings.n)]
        self._job = job
        self._endings: dict[int, Finished] = {}
        self._events: asyncio.Queue[tuple[int, Event]] = asyncio.Queue()
        self._first_usage: Usage | None = None
        self._is_admitted = asyncio.Event()
        self._collectors = [
            asyncio.create_task(self._collect(number * settings.n, each)) for number, each in enumerate(generations)
        ]

    def close(self) -> None:
        for collector in self._collectors:
            collector.cancel()

    async def written(self) -> None:
        """Waits until the engine has ended every reply, whether or not the pieces have been taken."""
        await asyncio.wait(self._collectors)

    @property
    def context_size(self) -> int:
        return min(self.settings.max_context_length or self.served.info.context_size, self.served.info.context_size)

    @property
    def has_ended(self) -> bool:
        return len(self._endings) == self.count

    @property
    def has_failed(self) -> bool:
        return any(ending.reason is FinishReason.ERROR for ending in self._endings.values())

    @property
    def usage(self) -> Usage:
        """Of the whole response, once it has ended."""
        return total([self._endings[index].usage for index in range(self.count)], self.settings.n)

    async def admitted(self) -> Usage:
        """Waits until a reply has joined the batch, or has ended without that, and gives its counts so far."""
        await self._is_admitted.wait()
        return self._first_usage or Usage()

    async def pieces(self, raising: bool = False) -> AsyncIterator[Piece]:
        """Each reply's last piece has no text, and says how it ended. With `raising`, a failure raises instead."""
        has_scores = self.settings.wants_scores
        offsets, callers = list(map(len, self._echoes)), set()
        for index, echo in enumerate(self._echoes):
            if echo and not has_scores:
                yield Piece(index, text=echo)
        while not self.has_ended:
            index, event = await self._events.get()
            if isinstance(event, PromptScores):
                yield Piece(index, 0, self._echoes[index], list(event.scores))
            elif isinstance(event, Text) and (event.text or event.reasoning or event.tool_calls or has_scores):
                scores = list(event.scores) if has_scores else None
                yield Piece(index, offsets[index], event.text, scores, event.reasoning, list(event.tool_calls))
                offsets[index] += len(event.text)
                if event.tool_calls:
                    callers.add(index)
            elif isinstance(event, Finished):
                self._endings[index] = event
                if raising and event.reason is FinishReason.ERROR:
                    raise EngineError(event.detail)
                yield Piece(index, offsets[index], finished=event, has_called=index in callers)

    async def wholes(self, raising: bool = False) -> list[Piece]:
        wholes = [Piece(index, scores=[] if self.settings.wants_scores else None) for index in range(self.count)]
        async for piece in self.pieces(raising):
            wholes[piece.index].extend(piece)
        return wholes

    async def _collect(self, first_index: int, generation: Generation) -> None:
        async for index, event in generation:
            if not self._is_admitted.is_set():
                self._first_usage = event.usage if isinstance(event, Reading | Finished) else None
                self._is_admitted.set()
            self._job.note(first_index + index, event)
            self._events.put_nowait((first_index + index, event))
