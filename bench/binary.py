"""`make bench-binary`: the single file's size, how soon it starts, and its speed beside the checkout's own build."""

import argparse
import contextlib
import csv
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

from PIL import ImageColor, ImageGrab

from bench import machine
from bench.options import DEFAULT_MODEL
from bench.programs import output_of, run_main, table, write_section
from bench.report import PAGE
from bench.results import BenchError
from bench.servers import ROOT
from kcpp.engine.backends import built_gpus
from kcpp.launcher.ui import theme
from kcpp.models import resolve

MOST_MEGABYTES = 80
MOST_SECONDS = 2
LEAST_SPEED = 0.97
STARTS = 3
TABS = (0, 0, 200, 300)  # with no window manager, the window is in the corner
SPEEDS = {"Reading a prompt": "read_tokens_per_second", "Writing a reply": "written_tokens_per_second"}


@contextlib.contextmanager
def virtual_screen() -> Iterator[None]:
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        raise BenchError("timing the launcher needs Xvfb and xdotool: apt install xvfb xdotool")
    command = ["Xvfb", "-displayfd", "1", "-noreset", "-screen", "0", "1600x1200x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        assert server.stdout
        try:
            os.environ["DISPLAY"] = f":{server.stdout.readline().strip()}"
            yield
        finally:
            server.terminate()


def has_window() -> bool:
    search = ["xdotool", "search", "--onlyvisible", "--name", "kcpp"]
    return subprocess.run(search, capture_output=True, check=False).returncode == 0


def has_tabs() -> bool:
    """The chosen tab is the first thing in that colour."""
    colours = ImageGrab.grab(TABS, xdisplay=os.environ["DISPLAY"]).convert("RGB").getcolors(1 << 16) or []
    wanted: set[object] = set(map(ImageColor.getrgb, theme.ACCENT_WASH))
    return any(colour in wanted for _, colour in colours)


def seconds_to_start(file: Path) -> list[float]:
    """Until the window shows, and until it is filled."""
    started, seconds = time.perf_counter(), []
    with subprocess.Popen([file], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as launcher:
        try:
            for is_there in (has_window, has_tabs):
                while not is_there():
                    if launcher.poll() is not None or time.perf_counter() - started > 60:
                        raise BenchError("the launcher did not appear")
                    time.sleep(0.02)
                seconds.append(time.perf_counter() - started)
            return seconds
        finally:
            launcher.kill()


def starts(file: Path, folder: Path) -> dict[str, float]:
    """The first one unpacks."""
    labels = [
        f"Until the launcher {what}, {when}" for when in ("first start", "later") for what in ("shows", "is filled")
    ]
    rounds = []
    with virtual_screen():
        for number in range(STARTS):
            os.environ["KCPP_HOME"] = str(folder / str(number))
            rounds.append(seconds_to_start(file) + seconds_to_start(file))
    return dict(zip(labels, map(median, zip(*rounds, strict=True)), strict=True))


def speed_ratios(file: Path, model: Path, rounds: int, folder: Path) -> dict[str, list[float]]:
    """The two programs take turns, so that a drift of the machine's speed touches both."""
    commands: list[tuple[str, Sequence[object]]] = [("file", [file]), ("native", [sys.executable, "-m", "kcpp"])]
    for number in range(rounds):
        for name, command in commands[:: -1 if number % 2 else 1]:
            flags = ("--contextsize", 1536, "--genlimit", 256, *(["--usecpu"] if built_gpus() else []))
            output_of(*command, model, *flags, "--benchmark", folder / f"{name}.csv")
    ours, native = (list(csv.DictReader((folder / f"{name}.csv").read_text().splitlines())) for name, _ in commands)
    return {
        label: [float(one[column]) / float(other[column]) for one, other in zip(ours, native, strict=True)]
        for label, column in SPEEDS.items()
    }


def oldest_glibc(file: Path, folder: Path) -> str:
    output_of(file, "--unpack", folder / "unpacked")
    programs = [file, folder / "unpacked/kcpp", *(folder / "unpacked").rglob("*.so*")]
    versions: list[str] = re.findall(r"Name: GLIBC_([\d.]+)", output_of("readelf", "--version-info", *programs))
    return max(versions, key=lambda version: tuple(map(int, version.split("."))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="With any option, the docs are left alone.")
    parser.add_argument("--file", type=Path, default=ROOT / "dist/kcpp")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--rounds", type=int, default=7, choices=range(1, 101), metavar="N")
    parser.add_argument("--no-launcher", action="store_true", help="do not time the launcher")
    options = parser.parse_args()
    model, file = resolve(options.model), options.file.resolve()
    megabytes = file.stat().st_size / 1e6
    rows = [("Size", f"{megabytes:.1f} MB", f"at most {MOST_MEGABYTES} MB", megabytes <= MOST_MEGABYTES)]
    with tempfile.TemporaryDirectory() as name:
        os.environ["KCPP_HOME"] = str(folder := Path(name))
        glibc = oldest_glibc(file, folder)
        for label, seconds in () if options.no_launcher else starts(file, folder).items():
            rows.append((label, f"{seconds:.2f} s", f"at most {MOST_SECONDS} s", seconds <= MOST_SECONDS))
        for label, ratios in speed_ratios(file, model.path, options.rounds, folder).items():
            figure = f"{median(ratios):.3f}× ({min(ratios):.2f} to {max(ratios):.2f})"
            rows.append((f"{label}, against `make`'s build", figure, f"{LEAST_SPEED}×", median(ratios) >= LEAST_SPEED))
    lines = ((label, figure, goal if is_met else f"{goal}: **missed**") for label, figure, goal, is_met in rows)
    block = (
        f"{model.name} on {machine.cpu_name()}, rounds: {options.rounds}. The file needs glibc {glibc}.\n\n"
        f"{table(['', 'Measured', 'Goal'], lines)}"
    )
    print(block)
    if options == parser.parse_args([]):
        write_section(PAGE, "binary", block)


if __name__ == "__main__":
    run_main(main)
