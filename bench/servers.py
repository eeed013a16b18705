"""The servers' command lines, and one server as a running process."""

import contextlib
import http.client
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bench.results import BenchError
from bench.workloads import CONTEXT_TOKENS

ROOT = Path(__file__).resolve().parent.parent
LLAMA_SERVER = ROOT / "build/llama.cpp/tree/bin/llama-server"
POOL_TOKENS = 12288
START_TIMEOUT = 300  # seconds
STOP_TIMEOUT = 120  # seconds; a server may save its cache on the way out


@dataclass(frozen=True)
class Server:
    name: str
    command: tuple[str, ...]
    same_pool_arguments: tuple[str, ...] = ()  # added only when memory is compared


_KCPP = f"-m kcpp --model {{model}} --port {{port}} --threads {{threads}} --contextsize {CONTEXT_TOKENS}"
_BASELINE = f"-m {{model}} --port {{port}} -t {{threads}} -c {POOL_TOKENS} -np 8 -kvu"
_TUNING = "--cache-reuse 64 --spec-type ngram-simple --spec-ngram-simple-size-n 3 --spec-ngram-simple-size-m 7"

KCPP = Server("kcpp", (sys.executable, *_KCPP.split()), ("--poolsize", str(POOL_TOKENS)))
BASELINE = Server("llama-server", (str(LLAMA_SERVER), *_BASELINE.split()))
TUNED = Server("llama-server-tuned", (*BASELINE.command, *_TUNING.split()))
BUILT_IN = (KCPP, BASELINE, TUNED)


def parse_peer(argument: str) -> Server:
    name, _, command = argument.partition("=")
    if not re.fullmatch(r"[\w.+-]+", name) or "{port}" not in command:
        raise ValueError("a peer is NAME=COMMAND, with a one-word name and {port} in the command")
    return Server(name, tuple(shlex.split(command)))


@dataclass(frozen=True)
class Running:
    pid: int
    port: int


@contextlib.contextmanager
def launch(command: tuple[str, ...], model: Path, threads: int, folder: Path) -> Iterator[Running]:
    """Runs a server until the block ends. Its data folder and its log are kept in `folder`."""
    port = _free_port()
    data = folder / "data"
    data.mkdir(exist_ok=True)
    values = {"model": model, "port": port, "threads": threads, "data": data}
    arguments = [re.sub(r"\{(model|port|threads|data)\}", lambda slot: str(values[slot[1]]), word) for word in command]
    # llama-server takes options from the environment too, which would change the baseline unseen.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("LLAMA_ARG_")}
    log = folder / "server.log"
    try:
        with log.open("ab") as output:
            process = subprocess.Popen(
                arguments,
                env=environment | {"KCPP_HOME": str(data)},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
    except OSError as error:
        raise BenchError(f"cannot start {arguments[0]}: {error.strerror}") from error
    try:
        _wait_until_ready(process, port, log)
        yield Running(process.pid, port)
        _stop(process, log)
    finally:
        # Nothing may stay behind to take CPU from the next server.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _status(port: int, path: str) -> int | None:
    try:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            response.read()
            return response.status
    except (OSError, http.client.HTTPException):
        return None


def _wait_until_ready(process: subprocess.Popen[bytes], port: int, log: Path) -> None:
    deadline = time.monotonic() + START_TIMEOUT
    # Some servers list their model while it still loads, and say so only at /health.
    while _status(port, "/v1/models") != 200 or _status(port, "/health") == 503:
        _require_alive(process, log)
        if time.monotonic() > deadline:
            raise BenchError(f"it was not ready after {START_TIMEOUT} s")
        time.sleep(0.05)


def _require_alive(process: subprocess.Popen[bytes], log: Path) -> None:
    if process.poll() is not None:
        last_lines = log.read_text(errors="replace").strip().splitlines()[-3:]
        raise BenchError(f"it exited with status {process.returncode}: {' / '.join(last_lines)}")


def _stop(process: subprocess.Popen[bytes], log: Path) -> None:
    _require_alive(process, log)
    process.send_signal(signal.SIGINT)
    try:
        process.wait(STOP_TIMEOUT)
    except subprocess.TimeoutExpired:
        raise BenchError(f"it was still running {STOP_TIMEOUT} s after SIGINT") from None
