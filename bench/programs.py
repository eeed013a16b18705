"""Runs the native measuring programs, and writes what they found into the docs."""

import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import aiohttp

from bench.report import with_results
from bench.results import BenchError
from bench.servers import ROOT
from kcpp._errors import KcppError

PROGRAMS = ROOT / "build/adapter"
BACKEND = ROOT / "kcpp/engine/_native"


def output_of(*command: object, given: str = "") -> str:
    result = subprocess.run(list(map(str, command)), input=given, capture_output=True, encoding="utf-8", check=False)
    if result.returncode != 0:
        raise BenchError(f"{command[0]} ended with {result.returncode}: {result.stderr.strip()[-500:]}")
    return result.stdout


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def write_section(page: Path, name: str, block: str) -> None:
    page.write_text(with_results(page.read_text(encoding="utf-8"), block, name), encoding="utf-8")


def run_main(main: Callable[[], None]) -> None:
    try:
        main()
    except (BenchError, KcppError, OSError, UnicodeError, aiohttp.ClientError) as error:
        sys.exit(f"bench: {error}")
