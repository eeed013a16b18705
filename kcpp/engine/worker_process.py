"""Starts a worker, carries its messages, and says why it ended."""

import asyncio
import contextlib
import os
import re
import signal
import subprocess
import sys
import time
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator, Callable
from typing import Any, Self

import psutil

from kcpp._program import own_environment, worker_command
from kcpp.engine import wire

_ABORTED = (-signal.SIGABRT, 3, 0xC0000409)  # the last two on Windows
_PLACE_OF_AN_ABORT = re.compile(r"\S+\.(c|cpp|cu|cuh|h|m):\d+: ")


class WorkerProcess:
    def __init__(self, process: Process, verbose: bool) -> None:
        assert process.stdin
        assert process.stdout
        assert process.stderr
        self._process, self._input, self._output = process, process.stdin, process.stdout
        self._is_saving = False
        self._why_killed = ""
        self._last_words = asyncio.create_task(_last_line_of(process.stderr, verbose))

    @classmethod
    async def start(cls, verbose: bool) -> Self:
        process = await asyncio.create_subprocess_exec(
            *worker_command(),
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            env=own_environment() | {wire.SERVER_VARIABLE: str(os.getpid())},
            start_new_session=True,  # Ctrl+C is for the server, which then ends the worker in order
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # the same on Windows
        )
        return cls(process, verbose)

    def send(self, call: wire.Call) -> None:
        if not self._input.is_closing():
            self._input.write(wire.encode(call))

    async def messages(self) -> AsyncIterator[Any]:
        with contextlib.suppress(asyncio.IncompleteReadError):
            while True:
                header = await self._output.readexactly(wire.HEADER_BYTES)
                message = wire.decode(await self._output.readexactly(wire.body_length(header)))
                if isinstance(message, wire.Saving):
                    self._is_saving = True
                else:
                    yield message

    def activity(self) -> float:
        """A number that changes while the process computes or waits for the disk."""
        with contextlib.suppress(psutil.Error):
            tree = [process := psutil.Process(self._process.pid), *(process.children() if psutil.WINDOWS else ())]
            if process.status() != psutil.STATUS_DISK_SLEEP:
                return sum(sum(each.cpu_times()[:2]) for each in tree)
        return time.monotonic()

    def is_asleep(self) -> bool:
        """Whether no thread runs, or waits for a core or the disk. Only Linux tells."""
        if psutil.LINUX:
            with contextlib.suppress(psutil.Error):
                threads = psutil.Process(self._process.pid).threads()
                return all(psutil.Process(thread.id).status() == psutil.STATUS_SLEEPING for thread in threads)
        return False

    def kill(self, why: str = "") -> None:
        self._why_killed = self._why_killed or why
        with contextlib.suppress(ProcessLookupError):
            self._process.kill()

    async def cause_of_end(self, has_had_requests: bool) -> str:
        """Every client is told this, and the log may quote any client's request."""
        status = await self._process.wait()
        if self._why_killed:
            return self._why_killed
        how = f"exit status {status}" if status >= 0 else (signal.strsignal(-status) or f"signal {-status}").lower()
        last_words = await self._last_words
        if "Remote RPC server crashed" in last_words:
            return "an RPC host stopped answering; check that each of --rpctargets is running"
        may_be_told = not has_had_requests or (status in _ABORTED and _PLACE_OF_AN_ABORT.match(last_words))
        return f"{how}: {last_words}" if last_words and may_be_told else how

    async def end(self, gently: bool, on_slow_saving: Callable[[], None]) -> None:
        """A worker that hangs is killed soon, and one that is writing its cache is given time."""
        self._input.close()
        try:
            if gently and not await self._ends_within(wire.GRACE_SECONDS) and self._is_saving:
                self._is_saving = False  # whoever asks again has waited long enough
                on_slow_saving()
                await self._ends_within(wire.SAVING_SECONDS)
        finally:
            self.kill()

    async def _ends_within(self, seconds: float) -> bool:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait(), seconds)
        return self._process.returncode is not None


async def _last_line_of(stream: asyncio.StreamReader, echo: bool) -> str:
    """llama.cpp prints the reason for an abort just before it."""
    tail = b""
    while chunk := await stream.read(65536):
        tail = (tail + chunk)[-1000:]
        if echo:
            sys.stderr.buffer.write(chunk)
            sys.stderr.buffer.flush()
    return tail.decode(errors="replace").strip().rpartition("\n")[2]
