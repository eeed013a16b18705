"""Streams completions from a server and notes when the text arrives."""

import asyncio
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import aiohttp

from bench.results import BenchError, Reply, UnsupportedError

REQUEST_TIMEOUT = 1800  # seconds; a large model on a small CPU reads for many minutes


@dataclass(frozen=True)
class Request:
    prompt: str
    max_tokens: int
    greedy: bool = False
    schema: dict[str, Any] | None = None
    bans: Sequence[str] = ()

    def body(self, seed: int) -> dict[str, Any]:
        """Names every sampler value, because the servers' defaults differ."""
        runs_to_limit = self.schema is None
        return {
            "prompt": self.prompt,
            "max_tokens": self.max_tokens,
            "temperature": 0.0 if self.greedy else 0.9,
            "top_k": 40,
            "top_p": 0.95,
            "min_p": 0.05,
            "repeat_penalty": 1.0,
            "seed": seed,
            "ignore_eos": runs_to_limit,
            "ban_eos_token": runs_to_limit,
            "stream": True,
            "stream_options": {"include_usage": True},
            **({"json_schema": self.schema} if self.schema else {}),
            **({"banned_tokens": self.bans} if self.bans else {}),
        }


def complete(port: int, requests: Sequence[Request], seed: int, *, together: bool = False) -> list[Reply]:
    async def send() -> list[Reply]:
        timeout = aiohttp.ClientTimeout(total=REQUEST_TIMEOUT)
        # Servers differ in how long they keep a connection, so every request opens its own.
        connector = aiohttp.TCPConnector(force_close=True)
        async with aiohttp.ClientSession(f"http://127.0.0.1:{port}", timeout=timeout, connector=connector) as http:
            streams = (_stream(http, request.body(seed + index)) for index, request in enumerate(requests))
            return list(await asyncio.gather(*streams)) if together else [await stream for stream in streams]

    try:
        return asyncio.run(send())
    except (aiohttp.ClientError, TimeoutError) as error:
        raise BenchError(f"the request failed: {type(error).__name__} {error}") from error
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise BenchError(f"the stream is not in OpenAI's format: {error!r}") from error


async def _stream(http: aiohttp.ClientSession, body: dict[str, Any]) -> Reply:
    chunks: list[tuple[float, str]] = []
    usage = None
    sent_at = time.perf_counter()
    async with http.post("/v1/completions", json=body) as response:
        if response.status != 200:
            raise _refusal(response.status, await response.text())
        async for line in response.content:
            arrived_at = time.perf_counter()
            if not line.startswith(b"data:") or line[5:].strip() == b"[DONE]":
                continue
            event = json.loads(line[5:])
            if event.get("error"):
                raise BenchError(f"the stream ended in an error: {event['error']}")
            usage = event.get("usage") or usage
            if event.get("choices") and (text := event["choices"][0].get("text")):
                chunks.append((arrived_at, text))
    if not chunks:
        raise BenchError("the stream held no text")
    if not usage:
        raise BenchError("the stream held no usage, so its tokens cannot be counted")
    return Reply(
        sent_at=sent_at,
        first_text_at=chunks[0][0],
        last_text_at=chunks[-1][0],
        text="".join(text for _, text in chunks),
        first_chunk_length=len(chunks[0][1]),
        prompt_tokens=usage["prompt_tokens"],
        completion_tokens=usage["completion_tokens"],
    )


def _refusal(status: int, body: str) -> BenchError:
    kind = UnsupportedError if status == 400 and "not supported" in body else BenchError
    return kind(f"HTTP {status}: {body[:300]}")
