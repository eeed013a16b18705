"""The server as a child process. kcpp/cli/supervised.py is the other end."""

import contextlib
import json
import queue
import re
import subprocess
import threading
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

import psutil

from kcpp._errors import KcppError
from kcpp._program import own_command
from kcpp.cli.supervised import PROGRESS_MARK, VARIABLE
from kcpp.launcher.command import arguments_for, secrets_in
from kcpp.launcher.form import SETTINGS
from kcpp.server.listener import Listener, ListenError, PortInUseError

SECONDS_TO_STOP = 100  # the server may write its cache for a minute and a half
_PORTS_TO_TRY = 20
_SPEEDS = re.compile(r"#\d+ .*prompt .*? ([\d,]+)/s \| reply .*? ([\d,.]+)/s[ ,]")


class Phase(Enum):
    STARTING = auto()
    READY = auto()
    STOPPING = auto()
    STOPPED = auto()
    FAILED = auto()


@dataclass(frozen=True)
class Status:
    phase: Phase = Phase.STARTING
    activity: str = ""  # such as "Downloading"
    amount: str = ""
    fraction: float | None = None
    url: str = ""
    reading_speed: str = ""  # of the last reply, in tokens a second
    writing_speed: str = ""
    memory: int = 0
    failure: str = ""

    @property
    def has_ended(self) -> bool:
        return self.phase in (Phase.STOPPED, Phase.FAILED)


def with_a_free_port(values: Mapping[str, Any]) -> dict[str, Any]:
    """A port that the user chose is kept, and fails if it is taken."""
    usual = SETTINGS["port"].default
    for port in () if values.keys() & {"port", "singleinstance"} else range(usual, usual + _PORTS_TO_TRY):
        try:
            Listener(values.get("host", SETTINGS["host"].default), port).close()
        except PortInUseError:
            continue
        except ListenError:
            break
        return {**values, "port": port}
    return dict(values)


class ServerProcess:
    """`status` may be read at any time, and `log` gets each line of the console. No call but `wait` blocks."""

    def __init__(self, values: Mapping[str, Any], environment: Mapping[str, str]) -> None:
        self.status = Status()
        self.log: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._complaint = self._last_line = ""
        # The launcher opens the browser, which would otherwise hold the server's pipes.
        served = with_a_free_port({key: value for key, value in values.items() if key != "launch"})
        try:
            self._process = subprocess.Popen(
                [*own_command(), *arguments_for(served), "--skiplauncher"],
                env={**environment, **secrets_in(values), VARIABLE: "1"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,  # Ctrl+C is for the launcher, which then stops the server once
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        except OSError as error:
            raise KcppError(f"The server could not be started: {error.strerror}.") from None
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()

    @property
    def pid(self) -> int:
        return self._process.pid

    def stop(self) -> None:
        """Lets it save its conversations first."""
        assert self._process.stdin
        self._change(Phase.STARTING, Phase.READY, phase=Phase.STOPPING)
        self._process.stdin.close()

    def kill(self) -> None:
        """Its worker ends by itself, when its pipe closes."""
        self.stop()
        self._process.kill()

    def wait(self, seconds: float = SECONDS_TO_STOP) -> None:
        self._watcher.join(seconds)
        if not self.status.has_ended:
            self.kill()
            self._watcher.join()

    def _change(self, *only_in: Phase, **changes: Any) -> None:
        with self._lock:
            if not only_in or self.status.phase in only_in:
                self.status = replace(self.status, **changes)

    def _watch(self) -> None:
        reader = threading.Thread(target=self._read, daemon=True)
        reader.start()
        while self._process.returncode is None:
            self._change(memory=self._memory())
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(1)
        reader.join(2)  # an --onready command may keep the pipe open
        if self._process.returncode:
            self._change(Phase.STARTING, Phase.READY, phase=Phase.FAILED, failure=self._cause(), memory=0)
        self._change(Phase.STARTING, Phase.READY, Phase.STOPPING, phase=Phase.STOPPED, memory=0)
        self.stop()

    def _cause(self) -> str:
        if self._complaint:
            return self._complaint
        if (status := self._process.returncode) < 0:
            return "The system ended the server, as it does when memory runs out. Try a smaller --contextsize or model."
        return f"The server ended with status {status}. The log below may say why. {self._last_line}"

    def _memory(self) -> int:
        try:
            server = psutil.Process(self.pid)
            return sum(each.memory_info().rss for each in (server, *server.children(recursive=True)))
        except psutil.Error:
            return self.status.memory

    def _read(self) -> None:
        assert self._process.stdout
        with self._process.stdout as output:
            for data in output:
                line, _, progress = data.decode(errors="replace").rstrip("\r\n").partition(PROGRESS_MARK)
                if progress:
                    with contextlib.suppress(ValueError):
                        activity, fraction, amount = json.loads(progress)
                        self._change(Phase.STARTING, activity=activity, fraction=fraction, amount=amount)
                if line:
                    self._take(line)

    def _take(self, line: str) -> None:
        self._last_line = line
        if line.startswith("kcpp: "):
            self._complaint = line.removeprefix("kcpp: ")
        elif ready := re.match(r"Ready +(\S+)", line):
            self._change(Phase.STARTING, phase=Phase.READY, url=ready[1])
            line = line.removesuffix(" Ctrl+C stops.")
        elif speeds := _SPEEDS.match(line):
            self._change(reading_speed=speeds[1], writing_speed=speeds[2])
        self.log.put(line)
