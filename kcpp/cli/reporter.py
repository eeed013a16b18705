"""What the console says about fetching, loading and each request."""

import json
import math
from collections.abc import Callable, Iterable
from pathlib import Path

from kcpp.cli.console import Console
from kcpp.cli.disk_cache import can_be_written
from kcpp.cli.wording import counted, describe_memory, parameter_count, size
from kcpp.engine.adapters import KIND_TITLES, Adapter
from kcpp.engine.backends import backend_notes
from kcpp.engine.embedding_values import EmbedderInfo, EmbedderSettings, Embeddings, EmbedRequest
from kcpp.engine.generation_settings import GenerationSettings
from kcpp.engine.load_settings import LoadSettings
from kcpp.engine.media import shown
from kcpp.engine.values import Chat, Event, Finished, FinishReason, ModelInfo, Reading, Request, Text, TokenScore
from kcpp.models import Progress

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


def _describe_cache(info: ModelInfo, asked: LoadSettings) -> str:
    if asked.no_cache:
        return "off"
    on_disk = f"{size(info.cache_disk_bytes)} in {asked.disk_cache_folder}" if info.cache_disk_bytes else "no disk"
    kind = "" if info.can_shift and not asked.exact_cache else "exact only; "
    return f"{kind}up to {size(info.cache_ram_bytes)} of RAM and {on_disk}"


def _changed_settings(request: Request) -> str:
    fields = GenerationSettings.model_fields
    settings = request.settings.model_copy(update={"memory": shown(request.settings.memory)})
    return ", ".join(f"{name}={value!r:.200}" for name, value in settings if value != fields[name].default)


def _candidates(score: TokenScore) -> str:
    def shown(each: TokenScore) -> str:
        return f"{each.spelling.decode(errors='backslashreplace')!r} {math.exp(each.logprob or 0):.1%}"

    return " from ".join(filter(None, [shown(score), ", ".join(map(shown, score.alternatives))]))


class Reporter:
    def __init__(self, console: Console, summarizes: bool, shows_text: bool, heading: str) -> None:
        """The heading and notes are held back until the start has succeeded, so that a failure is one line."""
        self.on_event: Callable[[int, Event], None] = lambda _request_id, _event: None
        self.on_request: Callable[[], None] = lambda: None
        self._held_back: list[str] | None = [heading]
        self._noted: set[str] = set()
        self._console = console
        self._summarizes = summarizes
        self._shows_text = shows_text
        self._fetching = ""
        self._numbers: dict[int, int] = {}
        self._requests_seen = 0
        self._replies: dict[int, str] = {}

    def introduce(self) -> None:
        for line in self._held_back or ():
            self._console.line(line)
        self._held_back = None

    def note(self, text: str) -> None:
        say = self._console.line if self._held_back is None else self._held_back.append
        say(f"Note     {text}")

    def note_once(self, text: str) -> None:
        if text not in self._noted:
            self._noted.add(text)
            self.note(text)

    def end_progress(self) -> None:
        self._console.end_progress(self._fetching)
        self._console.end_progress("model")

    def fetching(self, progress: Progress) -> None:
        label = f"{progress.action} {progress.name}"
        if label != self._fetching:
            self._console.end_progress(self._fetching)
            self._fetching = label
            if progress.total is None or progress.total >= 1e7:
                self._console.line(label)
        amount = size(progress.done) + (f" of {size(progress.total)}" if progress.total else "")
        self._console.progress(label, progress.action, progress.done, progress.total, amount)

    def loading(self, fraction: float) -> None:
        self._console.end_progress(self._fetching)
        self._console.progress("model", "Loading", fraction, 1, f"{fraction:.0%}")

    def saving(self) -> None:
        self.note("Writing conversations to the disk cache. This takes at most a minute.")

    def loaded(self, name: str, info: ModelInfo, asked: LoadSettings, seconds: float) -> None:
        self.introduce()
        if asked.vocabulary_only:
            tokens = counted(info.vocabulary_size, "token")
            self._console.line(f"Model    {name}: only its vocabulary of {tokens}, so nothing can be generated")
            return
        parameters = parameter_count(info.parameters)
        on_gpu = f", {info.gpu_layers} of {info.layers} layers on the GPU" if info.gpu_layers else ""
        lines = [
            f"Model    {name}: {info.architecture}, {parameters} parameters, {info.quantization}, "
            f"{size(info.weight_bytes)}, loaded in {seconds:.1f} s",
            f"Device   {info.devices}, {counted(info.threads, 'thread')}{on_gpu}",
            f"Context  {info.context_size:,} tokens a conversation, {info.pool_size:,} in all, "
            f"{counted(info.parallel_requests, 'request')} at once",
            f"Cache    {_describe_cache(info, asked)}",
        ]
        lines[3:3] = [f"Memory   {describe_memory(info.memory)}"] if info.memory.places else []
        found_no_gpu = asked.gpu_layers != 0 and asked.devices != "none" and not info.gpu_layers
        lines += [f"Note     {note}" for note in (*info.notes, *backend_notes(found_no_gpu))]
        if senses := ["images"] * info.vision + ["audio"] * info.audio:
            lines.insert(1, f"Media    {' and '.join(senses)}, through {Path(asked.mmproj).name}")
        if info.cache_disk_bytes and not can_be_written(asked.disk_cache_folder):
            lines.append("Note     The disk cache's folder cannot be written to. --cachedir names another.")
        if asked.smart_context and info.can_shift and not asked.exact_cache:
            lines.append("Note     --smartcontext has no effect without --noshift: this model can shift.")
        if asked.gpu_layers > 0 and not info.gpu_layers:
            lines.append("Note     --gpulayers has no effect: this build found no GPU that it can use.")
        if asked.context_size > info.context_size:
            lines.append(f"Note     This model cannot go past {info.context_size:,} tokens.")
        elif info.context_size > info.trained_context > 0:
            lines.append(f"Note     This model was trained on {info.trained_context:,} tokens, and may ramble beyond.")
        self._console.line("\n".join(lines))

    def adapters_loaded(self, adapters: Iterable[Adapter]) -> None:
        for each in adapters:
            use = f"at scale {each.scale:g}" if each.scale else "for requests that ask for it"
            layers = f", layers {each.layers[0]} to {each.layers[1]}" if each.layers else ""
            self._console.line(f"Adapter  {each.name} (id {each.id}): {KIND_TITLES[each.kind]} {use}{layers}")

    def embedder_loaded(self, name: str, info: EmbedderInfo, asked: EmbedderSettings) -> None:
        facts = f"Embed    {name}: {info.dimensions:,} dimensions, pooling {info.pooling},"
        facts = f"Rerank   {name}:" if info.pooling == "rank" else facts
        self._console.line(f"{facts} {info.context_size:,} tokens an input, on the {'GPU' if info.uses_gpu else 'CPU'}")
        if asked.gpu_layers and not info.uses_gpu:
            self.note_once("--embeddingsgpu has no effect: this build found no GPU that it can use.")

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
