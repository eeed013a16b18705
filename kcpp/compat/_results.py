"""Replies and chunks in llama-cpp-python's shapes."""

import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from kcpp._library.results import Chunk, Reply, TokenScore

Json = dict[str, Any]


def _envelope(kind: str, model: str) -> Json:
    prefix = "chatcmpl" if kind.startswith("chat") else "cmpl"
    return {"id": f"{prefix}-{uuid.uuid4()}", "object": kind, "created": int(time.time()), "model": model}


def _choice(envelope: Json, reason: str | None, logprobs: Json | None, **fields: Any) -> Json:
    reason = {"cancelled": "abort", "conflict": "stop"}.get(reason or "", reason)
    return {**envelope, "choices": [{**fields, "index": 0, "logprobs": logprobs, "finish_reason": reason}]}


def _usage(reply: Reply) -> Json:
    prompt, written = reply.usage.prompt_tokens, len(reply.tokens)
    return {"usage": {"prompt_tokens": prompt, "completion_tokens": written, "total_tokens": prompt + written}}


def _text_logprobs(scores: Sequence[TokenScore] | None, offset: int) -> Json | None:
    if not scores:
        return None
    offsets, likeliest = [], []
    for score in scores:
        offsets.append(offset)
        offset += len(score.text)
        shown = {each.text: each.logprob for each in (*score.alternatives, score)}
        likeliest.append(None if score.logprob is None else shown)
    return {
        "tokens": [score.text for score in scores],
        "text_offset": offsets,
        "token_logprobs": [score.logprob for score in scores],
        "top_logprobs": likeliest,
    }


def completion(reply: Reply, model: str, offset: int) -> Json:
    logprobs = _text_logprobs(reply.logprobs, offset)
    return _choice(_envelope("text_completion", model), reply.finish_reason, logprobs, text=reply.text) | _usage(reply)


def completion_chunks(chunks: Iterable[Chunk], model: str, offset: int) -> Iterator[Json]:
    envelope = _envelope("text_completion", model)
    for chunk in chunks:
        if chunk.text or chunk.logprobs:
            yield _choice(envelope, None, _text_logprobs(chunk.logprobs, offset), text=chunk.text)
            offset += len(chunk.text)
        if chunk.finish_reason:
            yield _choice(envelope, chunk.finish_reason, None, text="")


def _chat_logprobs(scores: Sequence[TokenScore] | None) -> Json | None:
    def entry(score: TokenScore) -> Json:
        return {"token": score.text, "logprob": score.logprob, "bytes": list(score.bytes)}

    content = [entry(score) | {"top_logprobs": list(map(entry, score.alternatives))} for score in scores or ()]
    return {"content": content, "refusal": None} if content else None


def chat_completion(reply: Reply, model: str) -> Json:
    message: Json = {"role": "assistant", "content": reply.text}
    if calls := reply.tool_calls:
        functions = [{"name": call.name, "arguments": call.arguments} for call in calls]
        listed = [
            {"id": call.id, "type": "function", "function": each} for call, each in zip(calls, functions, strict=True)
        ]
        message |= {"content": reply.text or None, "function_call": functions[0], "tool_calls": listed}
    envelope = _envelope("chat.completion", model)
    return _choice(envelope, reply.finish_reason, _chat_logprobs(reply.logprobs), message=message) | _usage(reply)


def chat_chunks(chunks: Iterable[Chunk], model: str) -> Iterator[Json]:
    envelope = _envelope("chat.completion.chunk", model)
    called: dict[int, tuple[str | None, str | None]] = {}
    yield _choice(envelope, None, None, delta={"role": "assistant"})
    for chunk in chunks:
        if chunk.text or chunk.logprobs:
            yield _choice(envelope, None, _chat_logprobs(chunk.logprobs), delta={"content": chunk.text})
        for call in chunk.tool_calls:
            identity, name = called.setdefault(call.index, (call.id, call.name))
            function = {"name": name, "arguments": call.arguments}
            listed = [{"index": call.index, "id": identity, "type": "function", "function": function}]
            delta = {"role": None, "content": None, "function_call": function, "tool_calls": listed}
            yield _choice(envelope, None, None, delta=delta)
        if chunk.finish_reason:
            yield _choice(envelope, chunk.finish_reason, None, delta={})


def embeddings(vectors: Sequence[Any], model: str, tokens: int) -> Json:
    data = [{"object": "embedding", "embedding": vector, "index": index} for index, vector in enumerate(vectors)]
    return {"object": "list", "data": data, "model": model, "usage": {"prompt_tokens": tokens, "total_tokens": tokens}}
