"""What kcpp tells about the work behind a response. Every dialect includes it, under the same names."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from kcpp.engine.values import Usage

_OF_THE_REPLY = ("generated_tokens", "reasoning_tokens", "drafted_tokens", "accepted_drafts", "generation_seconds")


def counts(usage: Usage) -> dict[str, Any]:
    return {
        # Under llama-server's names, which several clients already display.
        "timings": {
            "cache_n": usage.reused_tokens,
            "prompt_n": usage.read_tokens,
            "prompt_ms": 1000 * usage.prompt_seconds,
            "prompt_per_second": usage.reading_speed,
            "predicted_n": usage.generated_tokens,
            "predicted_ms": 1000 * usage.generation_seconds,
            "predicted_per_second": usage.writing_speed,
            "draft_n": usage.drafted_tokens,
            "draft_n_accepted": usage.accepted_drafts,
        },
        "cache": {
            "exact_tokens": usage.reused_tokens - usage.approximate_tokens,
            "approximate_tokens": usage.approximate_tokens,
            "read_tokens": usage.read_tokens,
        },
        "trimmed": {"messages": usage.trimmed_messages, "tokens": usage.trimmed_tokens},
    }


def total(usages: Sequence[Usage], replies_per_prompt: int) -> Usage:
    """A prompt counts once, however many replies share it. The replies run together, so times do not add up."""

    def combined(name: str) -> Any:
        is_written = name in _OF_THE_REPLY
        values = [getattr(usage, name) for usage in usages[:: 1 if is_written else replies_per_prompt]]
        return max(values) if name.endswith("_seconds") else sum(values)

    return Usage(**{field.name: combined(field.name) for field in dataclasses.fields(Usage)})
