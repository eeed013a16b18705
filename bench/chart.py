"""Draws each server's speed against the baseline's. The same results give the same bytes."""

import io
import math
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D

from bench.results import Results
from bench.summary import Row, summarize

# The background is transparent, so every colour is a middle tone that shows on a light page and on a dark one.
INK = "#7d8590"
MARKS = (("#2f81f7", "o"), ("#d9730d", "s"), ("#2da44e", "D"), ("#bf5fd1", "^"), ("#e5534b", "v"))
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "kcpp",
    "font.size": 10,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "text.color": INK,
    "axes.labelcolor": INK,
    "xtick.color": INK,
    "ytick.color": INK,
}


def chart_svg(results: Results) -> str:
    with mpl.rc_context(STYLE):
        svg = io.StringIO()
        draw(results).savefig(svg, format="svg", transparent=True, metadata={"Date": None, "Creator": None})
    return svg.getvalue()


def draw(results: Results) -> Canvas:
    rows = summarize(results)
    rivals = [server for server in results.servers if server != results.baseline]
    canvas = Canvas(figsize=(8, 1.1 + len(rows) * (0.14 + 0.15 * len(rivals))), layout="constrained")
    axes = canvas.subplots()
    axes.axvline(1, color=INK, linewidth=1.2)
    keys = []
    for index, server in enumerate(rivals):
        colour, marker = MARKS[index % len(MARKS)]
        keys.append(Line2D([], [], color=colour, marker=marker, label=server))
        for place, row in enumerate(rows):
            _mark(axes, row, server, place + 0.72 * ((index + 0.5) / len(rivals) - 0.5), colour, marker)
    _frame(axes, rows)
    axes.set_xlabel(f"Speed as a multiple of {results.baseline}'s (median and range; further right is faster)")
    canvas.legend(handles=keys, loc="outside upper center", ncols=4, frameon=False)
    return canvas


def _mark(axes: Axes, row: Row, server: str, height: float, colour: str, marker: str) -> None:
    cell = row.cells[server]
    if isinstance(cell, str) or cell.speedup is None:
        label, label_at = cell if isinstance(cell, str) else "no baseline", 1.0
    else:
        spread = cell.speedup
        axes.plot([spread.low, spread.high], [height, height], color=colour, linewidth=2)
        axes.plot([spread.median], [height], color=colour, marker=marker, markersize=6)
        label, label_at = f"{spread.median:.{2 if spread.median < 10 else 0}f}×", max(spread.high, 1.0)
    axes.annotate(label, (label_at, height), (7, 0), textcoords="offset points", va="center", color=colour, size=9)


def _frame(axes: Axes, rows: list[Row]) -> None:
    # On a logarithmic scale half the speed is as far from the baseline as twice the speed.
    low, high = (math.log2(limit) for limit in axes.dataLim.intervalx)
    first, last = math.floor(min(low, -1)), math.ceil(high + 0.5)
    axes.set_xscale("log", base=2)
    axes.set_xlim(2.0 ** (first - 0.1), 2.0 ** (last + 0.1))
    ticks = [2.0**power for power in range(first, last + 1)]
    axes.set_xticks(ticks, [f"{tick:.3g}×" for tick in ticks])
    axes.set_yticks(range(len(rows)), [f"{row.workload}, {row.measure.name}" for row in rows])
    axes.set_ylim(len(rows) - 0.5, -0.5)
    for place in range(0, len(rows), 2):
        axes.axhspan(place - 0.5, place + 0.5, color=INK, alpha=0.1, linewidth=0)
    axes.minorticks_off()
    axes.tick_params(length=0)
    axes.grid(axis="x", color=INK, alpha=0.25, linewidth=0.6)
    axes.set_frame_on(False)
