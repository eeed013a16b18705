"""A reply as one of OpenAI's completions or chat completions, whole or in chunks."""

import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass

from kcpp.dialect.counts import counts
from kcpp.dialect.parts import function_call
from kcpp.dialect.pieces import Json, Piece
from kcpp.engine.values import ToolCallDelta, Usage


@dataclass(frozen=True)
class Shape:
    """All that differs between a completion and a chat completion."""

    id_prefix: str
    whole_object: str
    chunk_object: str
    whole_content: Callable[[Piece], Json]
    chunk_content: Callable[[Piece, bool], Json]

    def envelope(self, model: str, streamed: bool) -> Json:
        return {
            "id": f"{self.id_prefix}-{secrets.token_hex(12)}",
            "object": self.chunk_object if streamed else self.whole_object,
            "created": int(time.time()),
            "model": model,
        }

    def whole(self, piece: Piece) -> Json:
        return {"index": piece.index} | self.whole_content(piece) | piece.report()

    def chunk(self, piece: Piece, is_first: bool) -> Json:
        return {"index": piece.index} | self.chunk_content(piece, is_first) | piece.report()


def _message(whole: Piece) -> Json:
    message = {
        "role": "assistant",
        "content": whole.text or (None if whole.tool_calls else ""),
        "tool_calls": [function_call(call.id, call.name, call.arguments) for call in whole.tool_calls],
    }
    return {"message": message | ({"reasoning_content": whole.reasoning} if whole.reasoning else {})}


def _delta(piece: Piece, is_first: bool) -> Json:
    calls = list(map(_call_delta, piece.tool_calls))
    fields = {"reasoning_content": piece.reasoning, "content": piece.text, "tool_calls": calls}
    # Some clients join every string field of the deltas, so the role is sent once.
    opening = {"role": "assistant", "content": ""} if is_first else {}
    return {"delta": opening | {name: value for name, value in fields.items() if value}}


def _call_delta(delta: ToolCallDelta) -> Json:
    if delta.name:
        return {"index": delta.index} | function_call(delta.id, delta.name, delta.arguments)
    return {"index": delta.index, "function": {"arguments": delta.arguments}}


def _text(piece: Piece, _is_first: bool = False) -> Json:
    return {"text": piece.text}


COMPLETION = Shape("cmpl", "text_completion", "text_completion", _text, _text)
CHAT = Shape("chatcmpl", "chat.completion", "chat.completion.chunk", _message, _delta)


def usage_fields(usage: Usage) -> Json:
    tokens = {
        "prompt_tokens": usage.prompt_tokens,
        "completion_tokens": usage.generated_tokens,
        "total_tokens": usage.prompt_tokens + usage.generated_tokens,
        "prompt_tokens_details": {"cached_tokens": usage.reused_tokens},
        "completion_tokens_details": {
            "reasoning_tokens": usage.reasoning_tokens,
            "accepted_prediction_tokens": usage.accepted_drafts,
            "rejected_prediction_tokens": usage.drafted_tokens - usage.accepted_drafts,
        },
        "trimmed_tokens": usage.trimmed_tokens,
    }
    return {"usage": tokens} | counts(usage)
