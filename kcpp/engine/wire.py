"""What a server and its worker send each other: pickles behind a length, on pipes that only the two of them hold."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from kcpp._errors import EngineError, KcppError, RequestError
from kcpp.engine.values import Event

HEADER_BYTES = 8
INQUIRE = "inquire"
OPEN_EMBEDDER = "open_embedder"
PULSE = "pulse"
SERVER_VARIABLE = "KCPP_SERVER_PID"  # on Windows, a launcher may stand between the two

# Once its input has closed, a worker has this long to end its requests, and then to write its cache.
GRACE_SECONDS = 3
SAVING_SECONDS = 90  # the engine itself gives up after a minute


@dataclass(frozen=True)
class Call:
    """A method of NativeModel. The first call, and only that, is "open", with the constructor's arguments.

    After OPEN_EMBEDDER in its place, they are those of NativeEmbedder.
    Every call but "cancel" gets an Answer, in any order.
    """

    call_id: int
    method: str
    arguments: tuple[Any, ...]


@dataclass(frozen=True)
class Answer:
    call_id: int
    value: Any = None
    error: KcppError | None = None


@dataclass(frozen=True)
class Loading:
    fraction: float


@dataclass(frozen=True)
class Happened:
    request_id: int
    event: Event


@dataclass(frozen=True)
class Saving:
    """Every request has ended, and the worker will too once the disk cache is written."""


def answer_to(call: Call, work: Callable[[], Any]) -> Answer:
    try:
        return Answer(call.call_id, work())
    except KcppError as error:
        return Answer(call.call_id, error=error)
    except Exception as error:  # a caller must never be left waiting
        return Answer(call.call_id, error=EngineError(f"{call.method} failed: {error!r}"))


def encode(message: Call | Answer | Loading | Happened | Saving) -> bytes:
    try:
        body = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    except RecursionError:
        raise RequestError("The request is nested too deeply") from None
    return len(body).to_bytes(HEADER_BYTES) + body


def body_length(header: bytes) -> int:
    return int.from_bytes(header)


def decode(body: bytes) -> Any:
    return pickle.loads(body)
