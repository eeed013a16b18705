"""Requests in the engine, and the one thread that hands out their events."""

import contextlib
import itertools
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from kcpp._errors import ClosedError, ContextLengthError, EngineError, RequestError
from kcpp._library.lifetime import Lifetime
from kcpp._library.results import Chunk, Origin, Reply, chunk_of, reply_of
from kcpp._library.waiting import Changes
from kcpp.dialect.pieces import Piece, PieceMaker
from kcpp.engine.native import NativeModel
from kcpp.engine.values import Event, Finished, FinishReason, Request


class Run:
    """One reply. Its pieces only grow, so any number of readers can follow it. An interrupted wait cancels it."""

    def __init__(self, engine: "Engine", number: int, request: Request, origin: Origin) -> None:
        self.number, self.request = number, request
        self.is_cancelled = False
        self._engine, self._origin = engine, origin
        self._maker = PieceMaker(0, origin.echo, request.settings.wants_scores)
        self._pieces: list[Piece] = [opening] if (opening := self._maker.opening()) else []
        self._finished: Finished | None = None
        self._changes = Changes()

    def deliver(self, event: Event) -> None:
        if piece := self._maker.piece_for(event):
            self._pieces.append(piece)
            self._finished = piece.finished
            self._changes.announce()

    def cancel(self) -> None:
        self.is_cancelled = True
        if not self._finished:
            self._engine.cancel(self.number)

    def wait(self, pieces: float = math.inf) -> None:
        """Until there are that many, or the reply has ended."""
        with self._waiting_for(pieces) as have_come:
            self._changes.wait(have_come)

    async def await_(self, pieces: float = math.inf) -> None:
        with self._waiting_for(pieces) as have_come:
            await self._changes.await_(have_come)

    def chunk(self, index: int) -> Chunk | None:
        if index >= len(self._pieces):
            return None
        return chunk_of(_unless_failed(self._pieces[index]), self._origin, index == 0)

    def reply(self) -> Reply:
        whole = self._maker.empty()
        for piece in self._pieces:
            whole.extend(piece)
        return reply_of(_unless_failed(whole), self._origin)

    @contextlib.contextmanager
    def _waiting_for(self, pieces: float) -> Iterator[Callable[[], bool]]:
        def have_come() -> bool:
            return self._finished is not None or len(self._pieces) >= pieces

        if not have_come():
            self._engine.check_caller()
        try:
            yield have_come
        except BaseException:
            self.cancel()
            raise


def _unless_failed(piece: Piece) -> Piece:
    if piece.finished and piece.finished.exception is not None:
        raise piece.finished.exception
    if piece.failure is not None:
        raise EngineError(piece.failure)
    return piece


class Engine:
    """An open model. Its threads hold this, so whatever should close it when dropped must be another object."""

    def __init__(self, name: str, native: NativeModel) -> None:
        self._native = native
        self._numbers = itertools.count()
        self._runs: dict[int, Run] = {}
        self._deliverer = threading.Thread(target=self._deliver_events, name="kcpp events", daemon=True)
        self.lifetime = Lifetime(name, native.stop, self._free)
        self._deliverer.start()

    @contextlib.contextmanager
    def native(self) -> Iterator[NativeModel]:
        with self.lifetime.use():
            yield self._native

    def check_caller(self) -> None:
        """Raises for a caller who would wait for the engine without end."""
        if self.lifetime.is_inherited:
            raise self.lifetime.refusal()
        if threading.get_ident() in self.lifetime.own_threads:
            raise RequestError("A function that the engine is waiting for cannot wait for that same model.")

    def new_runs(self, request: Request, origin: Origin) -> list[Run]:
        return [Run(self, next(self._numbers), each, origin) for each in request.replies()]

    def start(self, runs: Sequence[Run]) -> None:
        """If one is refused, all are cancelled."""
        self.check_caller()
        with self.lifetime.use():
            try:
                self._runs |= {run.number: run for run in runs}
                for run in runs:
                    self._submit(run)
            except BaseException:
                for run in runs:
                    run.cancel()
                    self._runs.pop(run.number, None)
                raise

    def cancel(self, number: int) -> None:
        with contextlib.suppress(ClosedError), self.lifetime.use():
            self._native.cancel(number)

    def abort(self) -> None:
        for run in self._runs.copy().values():
            run.cancel()

    def _submit(self, run: Run) -> None:
        if run.is_cancelled:
            self._end(run.number, FinishReason.CANCELLED)
            return
        try:
            self._native.submit(run.number, run.request)
        except ContextLengthError as error:
            self._submit_shortened(run, error)
        if run.is_cancelled:  # before the engine knew its number
            self._native.cancel(run.number)

    def _submit_shortened(self, run: Run, error: ContextLengthError) -> None:
        """The engine keeps up to a sixteenth of the context for the reply. Here the reply takes what is left."""
        settings, whole = run.request.settings, self._native.info.context_size
        left = max(min(settings.max_context_length or whole, whole) - error.tokens, 1)
        if settings.context_overflow != "error" or left >= settings.max_length:
            raise error
        shortened = replace(run.request, settings=settings.model_copy(update={"max_length": left}))
        try:
            self._native.submit(run.number, shortened)
        except ContextLengthError as again:
            raise again from None

    def _deliver_events(self) -> None:
        self.lifetime.own_threads.add(threading.get_ident())
        try:
            while happened := self._native.wait_event():
                self._deliver(*happened)
        except Exception as error:
            self.lifetime.close()
            for number in self._runs.copy():
                self._end(number, FinishReason.ERROR, f"The engine's events could not be read: {error!r}")

    def _deliver(self, number: int, event: Event) -> None:
        if run := self._runs.pop(number, None) if isinstance(event, Finished) else self._runs.get(number):
            run.deliver(event)

    def _end(self, number: int, reason: FinishReason, detail: str = "") -> None:
        if run := self._runs.get(number):
            self._deliver(number, Finished(reason, detail, seed=run.request.settings.sampler_seed))

    def _free(self) -> None:
        self._deliverer.join()
        for number in self._runs.copy():
            self._end(number, FinishReason.CANCELLED)
        self._native.close()
        self.lifetime.own_threads.clear()  # the system gives their numbers to other threads
