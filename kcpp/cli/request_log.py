"""What the console says about each request."""

import json
import math
from collections.abc import Callable

from kcpp.cli.console import Console
from kcpp.cli.wording import counted
from kcpp.engine.embedding_values import Embeddings, EmbedRequest
from kcpp.engine.generation_settings import GenerationSettings
from kcpp.engine.media import shown
from kcpp.engine.values import Chat, Event, Finished, FinishReason, Reading, Request, Text, TokenScore

_LONG_PROMPT = 256
_ENDINGS = {
    FinishReason.END_TOKEN: "finished",
    FinishReason.STOP_STRING: "met a stop string",
    FinishReason.CRITERION: "met a stopping criterion",
    FinishReason.LENGTH: "reached its length",
    FinishReason.CANCELLED: "cancelled",
    FinishReason.CONFLICT: "bans and grammar conflict",
}


def _summary(finished: Finished) -> str:
    if finished.reason is FinishReason.ERROR:
        return f"failed: {finished.detail}"
    usage = finished.usage
    trimmed = f", {usage.trimmed_tokens:,} older ones did not fit" if usage.trimmed_tokens else ""
    reused = f"{usage.reused_tokens:,} reused"
    reused += f", {usage.approximate_tokens:,} of them approximately" if usage.approximate_tokens else ""
    waited = f"waited {usage.queue_seconds:.1f} s | " if usage.queue_seconds >= 0.1 else ""
    drafts = f", {usage.accepted_drafts:,} of {usage.drafted_tokens:,} drafts right" if usage.drafted_tokens else ""
    rewinds = f"{counted(sum(finished.rewinds.values()), 'rewind')} | " if finished.rewinds else ""
    return (
        f"{waited}prompt {counted(usage.prompt_tokens, 'token')} ({reused}{trimmed}), "
        f"{usage.prompt_seconds:.2f} s, {usage.reading_speed:,.0f}/s | "
        f"reply {counted(usage.generated_tokens, 'token')}, {usage.generation_seconds:.2f} s, "
        f"{usage.writing_speed:,.1f}/s{drafts} | {rewinds}{_ENDINGS[finished.reason]} | seed {finished.seed}"
    )


def _changed_settings(request: Request) -> str:
    fields = GenerationSettings.model_fields
    settings = request.settings.model_copy(update={"memory": shown(request.settings.memory)})
    return ", ".join(f"{name}={value!r:.200}" for name, value in settings if value != fields[name].default)


def _candidates(score: TokenScore) -> str:
    def shown(each: TokenScore) -> str:
        return f"{each.spelling.decode(errors='backslashreplace')!r} {math.exp(each.logprob or 0):.1%}"

    return " from ".join(filter(None, [shown(score), ", ".join(map(shown, score.alternatives))]))


class RequestLog:
    def __init__(self, console: Console, summarizes: bool = False, shows_text: bool = False) -> None:
        self.on_event: Callable[[int, Event], None] = lambda _request_id, _event: None
        self.on_request: Callable[[], None] = lambda: None
        self._console, self._summarizes, self._shows_text = console, summarizes, shows_text
        self._numbers: dict[int, int] = {}
        self._requests_seen = 0
        self._replies: dict[int, str] = {}

    def embedded(self, request: EmbedRequest, result: Embeddings, seconds: float) -> None:
        if self._summarizes:
            lost = f" ({sum(result.truncated_tokens):,} did not fit)" if any(result.truncated_tokens) else ""
            amount = f"{counted(len(result.tokens), 'input')}, {counted(sum(result.tokens), 'token')}{lost}"
            self._console.line(f"{'embedded' if request.query is None else 'reranked'} {amount}, {seconds:.2f} s")

    def happened(self, request_id: int, request: Request, event: Event) -> None:
        self.on_event(request_id, event)
        if request_id not in self._numbers:
            self.on_request()
            self._requests_seen += 1
            self._numbers[request_id] = self._requests_seen
            if self._shows_text:
                prompt = request.prompt.messages if isinstance(request.prompt, Chat) else request.prompt
                self._console.line(f"#{self._requests_seen} prompt: {shown(json.dumps(prompt, ensure_ascii=False))}")
                self._console.line(f"#{self._requests_seen} settings: {_changed_settings(request)}")
        name = f"#{self._numbers[request_id]}"

        if isinstance(event, Reading):
            done, total = event.usage.read_tokens, event.usage.prompt_tokens - event.usage.reused_tokens
            if total >= _LONG_PROMPT and self._summarizes:
                self._console.progress(request_id, f"{name} reading", done, total, f"{done:,} of {total:,} tokens")
            return
        self._console.end_progress(request_id)
        if isinstance(event, Text) and self._shows_text:
            self._replies[request_id] = self._replies.get(request_id, "") + event.text
            for score in event.scores:
                self._console.line(f"{name} {_candidates(score)}")
        if not isinstance(event, Finished):
            return
        del self._numbers[request_id]
        if self._shows_text:
            self._console.line(f"{name} reply: {json.dumps(self._replies.pop(request_id, ''), ensure_ascii=False)}")
        if self._summarizes:
            self._console.line(f"{name} {_summary(event)}")
