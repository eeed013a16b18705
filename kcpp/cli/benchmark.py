"""--benchmark: this model's speed on this computer, with a full context."""

import csv
import random
from datetime import UTC, datetime
from pathlib import Path

from kcpp._errors import EngineError, KcppError
from kcpp.engine.generation_settings import GenerationSettings
from kcpp.engine.remote import RemoteModel
from kcpp.engine.values import FinishReason, Request


async def run_benchmark(model: RemoteModel, model_name: str, csv_path: str, length: int) -> None:
    info = model.info
    reply_length = min(length, info.context_size // 2) or min(100, info.context_size // 4)
    # Random tokens, so that no cache or draft can shorten the work.
    prompt = random.Random(0).choices(range(info.vocabulary_size), k=info.context_size - reply_length)
    settings = GenerationSettings(max_length=reply_length, ban_eos_token=True, sampler_seed=0)
    async with model.generate(Request(prompt, settings, stream=False)) as generation:
        finished = await generation.first_reply()
    if finished.reason is not FinishReason.LENGTH:
        raise EngineError(f"The benchmark failed: {finished.detail}")
    usage = finished.usage
    print(f"Reading  {usage.read_tokens:,} tokens in {usage.prompt_seconds:.2f} s: {usage.reading_speed:,.1f} a second")
    print(
        f"Writing  {usage.generated_tokens:,} tokens in {usage.generation_seconds:.2f} s: "
        f"{usage.writing_speed:,.1f} a second"
    )
    if csv_path:
        row = {
            "time": datetime.now(UTC).isoformat(timespec="seconds"),
            "model": model_name,
            "devices": info.devices,
            "threads": info.threads,
            "gpu_layers": info.gpu_layers,
            "context_size": info.context_size,
            "read_tokens": usage.read_tokens,
            "read_tokens_per_second": round(usage.reading_speed, 2),
            "written_tokens": usage.generated_tokens,
            "written_tokens_per_second": round(usage.writing_speed, 2),
        }
        _append_row(Path(csv_path), row)


def _append_row(path: Path, row: dict[str, object]) -> None:
    try:
        earlier = path.read_bytes() if path.exists() else b""
        with path.open("a", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(row))
            if not earlier:
                writer.writeheader()
            elif not earlier.endswith(b"\n"):
                file.write("\r\n")
            writer.writerow(row)
    except OSError as error:
        raise KcppError(f"Cannot write {path}: {error.strerror}.") from None
