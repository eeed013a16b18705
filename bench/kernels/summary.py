"""Turns timings into tables and a chart."""

import io
from collections.abc import Sequence
from statistics import median

import matplotlib as mpl
from matplotlib.figure import Figure

from bench.chart import INK, MARKS, STYLE
from bench.kernels.timing import (
    BATCH,
    BUILDS,
    DEEP,
    DRAFT,
    OURS,
    OURS_AVX2,
    READING,
    ROWS,
    SHIFT,
    STOCK,
    STOCK_AVX2,
    WRITING,
    Row,
    Timings,
)
from bench.programs import table


def _ratios(slower: Sequence[float], faster: Sequence[float]) -> str:
    ratios = [one / other for one, other in zip(slower, faster, strict=True)]
    return f"**{median(ratios):.2f}×** ({min(ratios):.2f} to {max(ratios):.2f})"


def _rate(timings: Timings, contender: str, row: Row) -> float:
    return row.step_tokens / median(timings.seconds[contender][row])


def _limit(timings: Timings, row: Row) -> float | None:
    if row not in {WRITING, DEEP}:
        return None
    return max(timings.bandwidths) / (timings.weight_bytes + row.depth * timings.cell_bytes)


def _figure(timings: Timings, contender: str, row: Row) -> str:
    rate, limit = _rate(timings, contender, row), _limit(timings, row)
    if row is SHIFT:
        return f"{1000 / rate:.0f} ms"
    return f"{rate:.{0 if rate >= 100 else 1}f}" + (f" ({rate / limit:.0%})" if limit else "")


def _cells(timings: Timings, row: Row, ours: str, other: str) -> list[str]:
    if row not in timings.seconds[other]:
        return ["", ""]
    return [_figure(timings, other, row), _ratios(timings.seconds[other][row], timings.seconds[ours][row])]


def _comparison(timings: Timings, ours: str, others: Sequence[str]) -> str:
    return table(
        [timings.model, ours, *(title for other in others for title in (other, "kcpp's speed against it"))],
        (
            [
                row.name,
                _figure(timings, ours, row),
                *(cell for other in others for cell in _cells(timings, row, ours, other)),
            ]
            for row in ROWS
        ),
    )


def _rivals(timings: Timings) -> list[str]:
    return [STOCK, *(contender for contender in timings.seconds if contender not in BUILDS)]


def describe(timings: Timings) -> str:
    ours = timings.seconds[OURS]
    return (
        f"{_comparison(timings, OURS, _rivals(timings))}\n\n"
        f"Memory was read at {min(timings.bandwidths) / 1e9:.1f} to {max(timings.bandwidths) / 1e9:.1f} GB/s. "
        f"A token reads {timings.weight_bytes / 1e6:,.0f} MB of weights, "
        f"and {timings.cell_bytes / 1e3:,.0f} kB for each token before it.\n"
        f"In kcpp, 8 rows of one reply take {_ratios(ours[DRAFT], ours[WRITING])} the time of one row, "
        f"and 8 replies {_ratios(ours[BATCH], ours[WRITING])}.\n\n"
        f"{_comparison(timings, OURS_AVX2, [STOCK_AVX2])}"
    )


def chart_svg(models: Sequence[Timings]) -> str:
    rows = (READING, WRITING, DEEP)
    with mpl.rc_context(STYLE):
        figure = Figure(figsize=(9, 1.9 * len(models)), layout="constrained")
        grid = figure.subplots(len(models), len(rows), sharey="row", squeeze=False)
        for timings, panels in zip(models, grid, strict=True):
            contenders = [*_rivals(timings)[::-1], OURS]
            for row, axes in zip(rows, panels, strict=True):
                rates = [_rate(timings, contender, row) for contender in contenders]
                axes.barh(contenders, rates, color=[*[INK] * (len(rates) - 1), MARKS[0][0]], height=0.6)
                if limit := _limit(timings, row):
                    axes.axvline(limit, color=MARKS[1][0], linestyle=":")
                widest = max(*rates, limit or 0)
                for place, contender in enumerate(contenders):
                    axes.text(1.04 * widest, place, _figure(timings, contender, row), va="center", size=9)
                axes.set(xlim=(0, 1.5 * widest), xticks=[], frame_on=False)
                axes.set_title(f"{timings.model}\n{row.name}", loc="left", size=10)
                axes.tick_params(length=0)
        figure.supxlabel("Tokens a second. The dotted line is the limit that memory sets.", size=9)
        svg = io.StringIO()
        figure.savefig(svg, format="svg", transparent=True, metadata={"Date": None, "Creator": None})
    return svg.getvalue()
