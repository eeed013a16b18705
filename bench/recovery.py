"""`python -m bench.recovery`: how soon a long story goes on after the model's process is killed or frozen."""

import argparse
import tempfile
import time
from pathlib import Path
from typing import Any

import psutil
import requests

from bench import machine
from bench.options import DEFAULT_MODEL
from bench.programs import run_main, table, write_section
from bench.prose import Writer
from bench.servers import KCPP, ROOT, launch
from kcpp.models import resolve

PAGE = ROOT / "docs/reliability.md"
ROUNDS = 5


def _next_token(port: int, story: str) -> int | None:
    """How many of the story's tokens were read again, or None if the request failed."""
    body: dict[str, Any] = {"prompt": story, "max_tokens": 1}
    response = requests.post(f"http://127.0.0.1:{port}/v1/completions", json=body, timeout=300)
    return int(response.json()["cache"]["read_tokens"]) if response.ok else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="With any option, the docs are left alone.")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    options = parser.parse_args()
    model, story, rows = resolve(options.model), Writer("recovery").passage(2400), []
    threads = psutil.cpu_count(logical=False) or 1
    with tempfile.TemporaryDirectory() as folder:
        with launch(KCPP.command, model.path, threads, Path(folder)) as server:
            tokens = _next_token(server.port, story)
        for name, mishap in (("Killed", psutil.Process.kill), ("Frozen", psutil.Process.suspend)):
            seconds, reread = [], []
            for _ in range(ROUNDS):
                with launch(KCPP.command, model.path, threads, Path(folder)) as server:
                    started = time.monotonic()
                    mishap(*psutil.Process(server.pid).children())
                    while (read := _next_token(server.port, story)) is None:
                        pass
                    seconds.append(time.monotonic() - started)
                    reread.append(read)
            rows.append([name, f"{min(seconds):.1f} to {max(seconds):.1f} s", f"{max(reread):,}"])
    heading = f"{model.name} on {machine.cpu_name()}, with a story of {tokens:,} tokens on the disk; {ROUNDS} rounds."
    block = f"{heading}\n\n{table(['The process is', 'Until the next token', 'Tokens read again'], rows)}"
    print(block)
    if options == parser.parse_args([]):
        write_section(PAGE, "recovery", block)


if __name__ == "__main__":
    run_main(main)
