"""The process that holds a model. It ends when its standard input does, so it never outlives its server."""

import contextlib
import os
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import BinaryIO

from kcpp._errors import KcppError
from kcpp._heap import keep_heap_trimmed
from kcpp.engine import wire
from kcpp.engine.embedding_worker import serve_embedder
from kcpp.engine.native import NativeModel
from kcpp.engine.orphan_guard import guard_against_orphanhood
from kcpp.engine.rpc import probe_hosts_when_silent


class Outbox:
    def __init__(self, pipe: BinaryIO) -> None:
        self._pipe = pipe
        self._lock = threading.Lock()
        self.is_saving = threading.Event()

    def send(self, message: wire.Answer | wire.Loading | wire.Happened | wire.Saving) -> None:
        with self._lock:
            self._pipe.write(wire.encode(message))
            self._pipe.flush()


def read_calls(pipe: BinaryIO) -> Iterator[wire.Call]:
    """A server that is killed may leave half a call."""
    while header := pipe.read(wire.HEADER_BYTES):
        body = pipe.read(length := wire.body_length(header))
        if body and len(body) == length:
            yield wire.decode(body)


def forward_events(model: NativeModel, outbox: Outbox) -> None:
    while happened := model.wait_event():
        with contextlib.suppress(BrokenPipeError):
            outbox.send(wire.Happened(*happened))
    outbox.is_saving.set()
    with contextlib.suppress(BrokenPipeError):
        outbox.send(wire.Saving())


class Dispatcher:
    """Runs calls on a few threads, so that one client's huge prompt holds up nobody else's call, and no cancel."""

    def __init__(self, model: NativeModel, outbox: Outbox, threads: ThreadPoolExecutor) -> None:
        self._model, self._outbox, self._threads = model, outbox, threads
        self._submitting: dict[int, Future[None]] = {}

    def dispatch(self, call: wire.Call) -> None:
        if call.method == "cancel":
            (request_id,) = call.arguments
            if submitting := self._submitting.get(request_id):
                submitting.add_done_callback(lambda _: self._model.cancel(request_id))
            self._model.cancel(request_id)
            return
        if call.method == wire.PULSE:  # the threads may all be taken
            self._answer(call)
            return
        running = self._threads.submit(self._answer, call)
        if call.method == "submit":
            self._submitting[call.arguments[0]] = running
            running.add_done_callback(lambda _: self._submitting.pop(call.arguments[0]))

    def _answer(self, call: wire.Call) -> None:
        self._outbox.send(wire.answer_to(call, lambda: getattr(self._model, call.method)(*call.arguments)))


def serve(calls: Iterator[wire.Call], outbox: Outbox) -> None:
    if (opening := next(calls, None)) is None:
        return
    if opening.method == wire.INQUIRE:
        question, arguments = opening.arguments
        outbox.send(wire.answer_to(opening, lambda: question(*arguments)))
        return
    if opening.method == wire.OPEN_EMBEDDER:
        serve_embedder(opening, calls, outbox.send)
        return
    path, settings, verbose = opening.arguments
    try:
        model = NativeModel(path, settings, lambda fraction: outbox.send(wire.Loading(fraction)), verbose)
    except KcppError as error:
        outbox.send(wire.Answer(opening.call_id, error=error))
        return
    probe_hosts_when_silent(settings.rpc_hosts)
    forwarder = threading.Thread(target=forward_events, args=(model, outbox))
    forwarder.start()
    try:
        outbox.send(wire.Answer(opening.call_id, model.info))
        with ThreadPoolExecutor(4) as threads:
            dispatcher = Dispatcher(model, outbox, threads)
            for call in calls:
                dispatcher.dispatch(call)
    finally:
        model.stop()
        forwarder.join()
        model.close()


def main() -> None:
    # Whatever a native library prints must not land between the messages.
    messages = os.dup(sys.stdout.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    with contextlib.suppress(BrokenPipeError), os.fdopen(messages, "wb") as pipe:
        outbox = Outbox(pipe)
        guard_against_orphanhood(outbox.is_saving)
        keep_heap_trimmed()
        serve(read_calls(sys.stdin.buffer), outbox)


if __name__ == "__main__":
    main()
