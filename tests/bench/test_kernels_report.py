from bench.kernels import summary
from bench.kernels.timing import BUILDS, DEEP, OURS, READING, ROWS, WRITING, Timings


def timings():
    seconds = {contender: {row: [0.04, 0.05, 0.09] for row in ROWS} for contender in BUILDS}
    seconds[OURS] = {row: [0.02, 0.02, 0.03] for row in ROWS}
    seconds["peer"] = {row: [0.01, 0.01, 0.03] for row in (READING, WRITING, DEEP)}
    return Timings("Model", weight_bytes=400_000_000, cell_bytes=100_000, bandwidths=[30e9, 40e9], seconds=seconds)


def test_ratios_are_taken_within_rounds_and_the_limit_counts_the_cache():
    lines = summary.describe(timings()).splitlines()
    against_stock, against_peer = "**2.50×** (2.00 to 3.00)", "**0.50×** (0.50 to 1.00)"
    assert f"| Writing | 50.0 (50%) | 20.0 (20%) | {against_stock} | 100 (100%) | {against_peer} |" in lines
    assert any(line.startswith("| Writing after 3,000 tokens | 50.0 (88%) | 20.0 (35%) |") for line in lines)
    assert f"| 8 rows of one reply | 400 | 160 | {against_stock} |  |  |" in lines


def test_the_chart_names_every_rival():
    chart = summary.chart_svg([timings()])
    assert all(f">{name}<" in chart for name in ("kcpp", "llama.cpp", "peer"))
