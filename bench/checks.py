"""Makes sure that a server cannot look faster by doing less."""

import json

from bench.client import Request
from bench.measures import WRITING
from bench.results import BenchError, Reply, Trial
from bench.workloads import Workload

PROMPT_TOKEN_SLACK = 1  # servers disagree on whether to add BOS


def check_replies(workload: Workload, trial: Trial) -> None:
    for request, reply in zip(workload.setup + workload.timed, trial.setup + trial.timed, strict=True):
        if request.schema:
            _check_records(request, reply)
        elif reply.completion_tokens != request.max_tokens:
            raise BenchError(f"it wrote {reply.completion_tokens} tokens, not {request.max_tokens}")
    if WRITING in workload.measures and any(2 * reply.first_chunk_length > len(reply.text) for reply in trial.timed):
        raise BenchError("it sent most of the reply in the first chunk, so writing cannot be timed")


def _check_records(request: Request, reply: Reply) -> None:
    assert request.schema is not None
    expected = [set(request.schema["items"]["required"])] * request.schema["minItems"]
    try:
        found = [set(record.keys()) for record in json.loads(reply.text)]
    except (ValueError, TypeError, AttributeError):
        found = []
    if found != expected:
        raise BenchError(f"its reply does not follow the schema: {reply.text[:100]!r}")


def check_same_prompts(trial: Trial, reference: Trial) -> None:
    for reply, expected in zip(trial.setup + trial.timed, reference.setup + reference.timed, strict=True):
        if abs(reply.prompt_tokens - expected.prompt_tokens) > PROMPT_TOKEN_SLACK:
            raise BenchError(
                f"it counted {reply.prompt_tokens} prompt tokens where {reference.server} "
                f"counted {expected.prompt_tokens}"
            )
