"""Writes a run as Markdown, and puts it into the performance page."""

from collections.abc import Sequence

from bench.results import BenchError, Results
from bench.servers import ROOT
from bench.summary import Figure, Row, Spread, summarize, why_no_figure
from bench.workloads import FOOTPRINT

PAGE = ROOT / "docs/performance.md"


def report(results: Results) -> str:
    rows = summarize(results)
    threads, rounds = _count(results.threads, "thread"), _count(results.rounds, "round")
    sections = [
        f"{results.model} on {results.cpu}, {threads}, {rounds}.",
        _speeds(results, rows),
        _reuse(results, rows),
        _limit(results, rows),
        _footprints(results),
        "\n".join(f"- Error: `{t.workload}` on {t.server}, round {t.round}: {t.message}" for t in results.errors()),
    ]
    return "\n\n".join(section for section in sections if section)


def with_results(page: str, block: str, name: str = "results") -> str:
    begin, end = f"<!-- {name}: begin -->", f"<!-- {name}: end -->"
    before, _, rest = page.partition(begin)
    _, found, after = rest.partition(end)
    if not found:
        raise BenchError(f"the page needs the lines {begin} and {end}")
    return f"{before}{begin}\n{block}\n{end}{after}"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _number(value: float) -> str:
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2 if value >= 0.1 else 3}f}"


def _ratio(spread: Spread) -> str:
    return f"**{_number(spread.median)}×** ({_number(spread.low)} to {_number(spread.high)})"


def _table(caption: str, header: Sequence[str], body: Sequence[Sequence[str]]) -> str:
    if not body:
        return ""
    return "\n".join([caption, "", *(f"| {' | '.join(line)} |" for line in (header, ["---"] * len(header), *body))])


def _speeds(results: Results, rows: Sequence[Row]) -> str:
    def cell(row: Row, server: str) -> str:
        figure = row.cells[server]
        if isinstance(figure, str):
            return figure
        value = f"{_number(figure.rate)} tok/s" if row.measure.shown_as_rate else f"{_number(figure.seconds)} s"
        return f"{_ratio(figure.speedup)}, {value}" if figure.speedup and server != results.baseline else value

    return _table(
        f"Speed as a multiple of {results.baseline}'s: the median of the rounds, then the lowest and highest.",
        ["Workload", "Measured", *results.servers],
        [[f"`{row.workload}`", row.measure.name, *(cell(row, server) for server in results.servers)] for row in rows],
    )


def _reuse(results: Results, rows: Sequence[Row]) -> str:
    def cell(figure: Figure | str) -> str:
        if isinstance(figure, str):
            return figure
        assert figure.sooner_than_cold is not None
        return _ratio(figure.sooner_than_cold)

    return _table(
        "How much sooner the first token comes than when the same server reads the conversation cold:",
        ["Workload", *results.servers],
        [
            [f"`{row.workload}`", *map(cell, row.cells.values())]
            for row in rows
            if any(isinstance(figure, Figure) and figure.sooner_than_cold for figure in row.cells.values())
        ],
    )


def _limit(results: Results, rows: Sequence[Row]) -> str:
    if not results.memory_bytes_per_second:
        return ""
    slowest, fastest = min(results.memory_bytes_per_second), max(results.memory_bytes_per_second)
    limit = fastest / results.weight_bytes_per_token
    shares = [
        f"{server} {figure.rate / limit:.0%}"
        for row in rows
        if row.workload == "short"
        for server, figure in row.cells.items()
        if isinstance(figure, Figure)
    ]
    return (
        f"Memory was read at {slowest / 1e9:.1f} to {fastest / 1e9:.1f} GB/s and a token reads "
        f"{results.weight_bytes_per_token / 1e6:,.0f} MB of weights, so the limit for writing is {limit:,.0f} tok/s."
        + (f"\nShare of it reached on `short`: {', '.join(shares)}." if shares else "")
    )


def _footprints(results: Results) -> str:
    trials = {trial.server: trial for trial in results.trials if trial.workload == FOOTPRINT.name}
    if not trials:
        return ""
    memory, idle = ["Peak memory"], ["Idle CPU, share of one core"]
    baseline = trials[results.baseline].footprint
    for server in results.servers:
        reason, footprint = why_no_figure([trials[server]]), trials[server].footprint
        if reason or not footprint:
            memory.append(reason or "error")
            idle.append(reason or "error")
            continue
        memory.append(f"{footprint.peak_bytes / 1e6:,.0f} MB")
        if baseline and server != results.baseline:
            memory[-1] += f" ({round((footprint.peak_bytes - baseline.peak_bytes) / 1e6):+,})"
        idle.append(f"{footprint.idle_core_share:.1%}")
    return _table("Memory and idle CPU, with all of a server's processes:", ["", *results.servers], [memory, idle])
