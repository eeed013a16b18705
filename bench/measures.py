"""Turns the replies of one trial into a time, and the number of tokens that the time paid for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

from bench.results import Reply


@dataclass(frozen=True)
class Timing:
    seconds: float
    tokens: float

    @property
    def rate(self) -> float:
        return self.tokens / self.seconds


@dataclass(frozen=True)
class Measure:
    name: str
    of: Callable[[Sequence[Reply]], Timing]
    shown_as_rate: bool


def _until_first_token(replies: Sequence[Reply]) -> Timing:
    return Timing(
        fmean(reply.first_text_at - reply.sent_at for reply in replies),
        fmean(reply.prompt_tokens for reply in replies),
    )


def _tokens_after_first_chunk(reply: Reply) -> int:
    # A server that holds back its first chunk gets no credit for what it wrote before the clock started.
    return reply.completion_tokens - max(1, reply.completion_tokens * reply.first_chunk_length // len(reply.text))


def _after_first_token(replies: Sequence[Reply]) -> Timing:
    return Timing(
        sum(reply.last_text_at - reply.first_text_at for reply in replies),
        sum(_tokens_after_first_chunk(reply) for reply in replies),
    )


def _start_to_end(replies: Sequence[Reply]) -> Timing:
    return Timing(
        max(reply.last_text_at for reply in replies) - min(reply.sent_at for reply in replies),
        sum(reply.completion_tokens for reply in replies),
    )


READING = Measure("reading", _until_first_token, shown_as_rate=True)
FIRST_TOKEN = Measure("first token", _until_first_token, shown_as_rate=False)
WRITING = Measure("writing", _after_first_token, shown_as_rate=True)
TOTAL = Measure("total", _start_to_end, shown_as_rate=False)
