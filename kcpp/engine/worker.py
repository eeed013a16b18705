"""The process that holds a model. It ends when its standard input does, so it never outlives its server."""

import contextlib
import os
import sys
import threading
from collections.abc import Iterator
from typing import BinaryIO

from kcpp._errors import KcppError
from kcpp.engine import wire
from kcpp.engine.native import NativeModel


class Outbox:
    def __init__(self, pipe: BinaryIO) -> None:
        self._pipe = pipe
        self._lock = threading.Lock()

    def send(self, message: wire.Answer | wire.Loading | wire.Happened) -> None:
        with self._lock:
            self._pipe.write(wire.encode(message))
            self._pipe.flush()


def read_calls(pipe: BinaryIO) -> Iterator[wire.Call]:
    while header := pipe.read(wire.HEADER_BYTES):
        yield wire.decode(pipe.read(wire.body_length(header)))


def forward_events(model: NativeModel, outbox: Outbox) -> None:
    with contextlib.suppress(BrokenPipeError):
        while happened := model.wait_event():
            outbox.send(wire.Happened(*happened))


def answer(model: NativeModel, call: wire.Call) -> wire.Answer:
    try:
        return wire.Answer(call.call_id, getattr(model, call.method)(*call.arguments))
    except KcppError as error:
        return wire.Answer(call.call_id, error=error)


def serve(calls: Iterator[wire.Call], outbox: Outbox) -> None:
    if (opening := next(calls, None)) is None:
        return
    path, settings, verbose = opening.arguments
    try:
        model = NativeModel(path, settings, lambda fraction: outbox.send(wire.Loading(fraction)), verbose)
    except KcppError as error:
        outbox.send(wire.Answer(opening.call_id, error=error))
        return
    forwarder = threading.Thread(target=forward_events, args=(model, outbox))
    forwarder.start()
    try:
        outbox.send(wire.Answer(opening.call_id, model.info))
        # One at a time, so that a cancel cannot overtake the submit that it refers to.
        for call in calls:
            outbox.send(answer(model, call))
    finally:
        model.stop()
        forwarder.join()
        model.close()


def main() -> None:
    # Whatever a native library prints must not land between the messages.
    messages = os.dup(sys.stdout.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    with contextlib.suppress(BrokenPipeError), os.fdopen(messages, "wb") as pipe:
        serve(read_calls(sys.stdin.buffer), Outbox(pipe))


if __name__ == "__main__":
    main()
