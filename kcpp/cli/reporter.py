"""What the console says about fetching and loading."""

from collections.abc import Iterable
from pathlib import Path

from kcpp.cli.console import Console
from kcpp.cli.disk_cache import can_be_written
from kcpp.cli.request_log import RequestLog
from kcpp.cli.wording import counted, describe_memory, parameter_count, size
from kcpp.engine.adapters import KIND_TITLES, Adapter
from kcpp.engine.backends import backend_notes
from kcpp.engine.embedding_values import EmbedderInfo, EmbedderSettings
from kcpp.engine.load_settings import LoadSettings
from kcpp.engine.values import Event, ModelInfo, Request
from kcpp.models import Progress


def _describe_cache(info: ModelInfo, asked: LoadSettings) -> str:
    if asked.no_cache:
        return "off"
    on_disk = f"{size(info.cache_disk_bytes)} in {asked.disk_cache_folder}" if info.cache_disk_bytes else "no disk"
    kind = "" if info.can_shift and not asked.exact_cache else "exact only; "
    return f"{kind}up to {size(info.cache_ram_bytes)} of RAM and {on_disk}"


class Reporter:
    def __init__(self, console: Console, heading: str = "", requests: RequestLog | None = None) -> None:
        """The heading and notes are held back until the start has succeeded, so that a failure is one line."""
        self._held_back: list[str] | None = [heading]
        self._noted: set[str] = set()
        self._console = console
        self.requests = requests or RequestLog(console)
        self._fetching = ""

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

    def happened(self, request_id: int, request: Request, event: Event) -> None:
        self.requests.happened(request_id, request, event)
