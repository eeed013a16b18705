from pathlib import Path
from xml.etree import ElementTree

import pytest

from bench import __main__ as command
from bench.chart import chart_svg
from bench.measures import READING, TOTAL, WRITING
from bench.options import parse_options
from bench.report import report, with_results
from bench.results import BenchError, Footprint, Reply, Results, Trial
from bench.summary import Spread, summarize

BEGIN, END = "<!-- results: begin -->", "<!-- results: end -->"


def reply(first=1.0, last=2.0, *, sent=0.0, tokens=101, first_tokens=1):
    return Reply(
        sent_at=sent,
        first_text_at=first,
        last_text_at=last,
        text="word" * tokens,
        first_chunk_length=4 * first_tokens,
        prompt_tokens=1000,
        completion_tokens=tokens,
    )


def rounds(workload, server, *replies, **fields):
    return [
        Trial(workload=workload, server=server, round=number, timed=[each] if each else [], **fields)
        for number, each in enumerate(replies, 1)
    ]


def results(*trials):
    return Results(
        model="tiny",
        cpu="Some CPU",
        threads=2,
        rounds=3,
        servers=["ours", "base"],
        baseline="base",
        weight_bytes_per_token=100_000_000,
        memory_bytes_per_second=[18e9, 20.2e9],
        trials=trials,
    )


@pytest.fixture
def drifting():
    return results(
        *rounds("short", "ours", reply(last=2), reply(last=5), reply(last=3)),
        *rounds("short", "base", reply(last=4), reply(last=5), reply(last=12)),
        *rounds("json", "ours", None, outcome="unsupported"),
        *rounds("json", "base", reply()),
    )


@pytest.fixture
def page(tmp_path, monkeypatch):
    path = tmp_path / "performance.md"
    path.write_text(f"above\n{BEGIN}\nstale\n{END}\nbelow\n")
    monkeypatch.setattr(command, "PAGE", path)
    return path


def test_reading_ends_and_writing_starts_at_the_first_token():
    replies = [reply(sent=10, first=14, last=16)]
    assert (READING.of(replies).rate, WRITING.of(replies).rate) == (250, 50)


def test_holding_back_the_first_chunk_does_not_speed_up_writing():
    assert WRITING.of([reply(first=1.4, last=2, first_tokens=41)]).rate == pytest.approx(WRITING.of([reply()]).rate)


def test_total_runs_from_the_first_request_to_the_last_token():
    timing = TOTAL.of([reply(sent=1, last=9, tokens=10), reply(sent=2, last=5, tokens=30)])
    assert (timing.seconds, timing.tokens) == (8, 40)


def test_a_speedup_is_the_median_of_each_rounds_ratio(drifting):
    assert summarize(drifting)[0].cells["ours"].speedup == Spread(2, 1, 4)  # the ratio of the medians is 5/3


def test_a_shorter_reply_is_not_a_faster_one():
    run = results(*rounds("json", "ours", reply(last=2, tokens=51)), *rounds("json", "base", reply(last=3)))
    assert summarize(run)[0].cells["ours"].speedup.median == 1


def test_reuse_is_set_against_the_same_servers_cold_read():
    run = results(
        *rounds("lore", "ours", reply(first=0.5), setup=[reply(first=4)]),
        *rounds("lore", "base", reply(first=10), setup=[reply(first=10)]),
    )
    assert "| `lore` | **8.00×** (8.00 to 8.00) | **1.00×** (1.00 to 1.00) |" in report(run)


def test_the_report_gives_ratios_gaps_and_the_limit(drifting):
    text = report(drifting)
    assert "tiny on Some CPU, 2 threads, 3 rounds." in text
    assert "| `short` | total | **2.00×** (1.00 to 4.00), 3.00 s | 5.00 s |" in text
    assert "| `json` | writing | unsupported | 100 tok/s |" in text
    assert "the limit for writing is 202 tok/s" in text
    assert "ours 17%, base 10%" in text


def test_one_failed_round_spoils_its_cell_and_is_named(drifting):
    drifting.trials[1].outcome, drifting.trials[1].message = "error", "it crashed"
    assert "| `short` | total | error | 5.00 s |" in report(drifting)
    assert "`short` on ours, round 2: it crashed" in report(drifting)


def test_memory_is_set_against_the_baselines():
    run = results(
        *rounds("footprint", "ours", None, footprint=Footprint(peak_bytes=580_000_000, idle_core_share=0)),
        *rounds("footprint", "base", None, footprint=Footprint(peak_bytes=500_000_000, idle_core_share=0.02)),
    )
    assert "| Peak memory | 580 MB (+80) | 500 MB |" in report(run)
    assert "| 0.0% | 2.0% |" in report(run)


def test_the_chart_is_repeatable_and_labels_every_cell(drifting):
    svg = chart_svg(drifting)
    assert svg == chart_svg(drifting)
    assert {"2.00×", "unsupported", "short, total"} <= set(ElementTree.fromstring(svg).itertext())


def test_rendering_replaces_only_the_marked_block(drifting, page, tmp_path):
    saved = tmp_path / "run.json"
    saved.write_text(drifting.model_dump_json())
    assert command.run(parse_options(["--render", str(saved)])) == 0
    text = page.read_text()
    assert text.startswith(f"above\n{BEGIN}\n![")
    assert text.endswith(f"{report(drifting)}\n{END}\nbelow\n")
    assert page.with_suffix(".svg").read_text() == chart_svg(drifting)


@pytest.mark.parametrize(
    ("arguments", "failed", "rewritten"),
    [
        ([], False, True),
        (["--peer", "other=serve {port}", "--rounds", "5"], False, True),
        ([], True, False),
        (["--rounds", "2"], False, False),
        (["--workloads", "short"], False, False),
        (["--servers", "kcpp,llama-server"], False, False),
        (["--model", "other.gguf"], False, False),
        (["--baseline", "kcpp"], False, False),
    ],
)
def test_only_a_full_run_without_errors_rewrites_the_page(drifting, page, monkeypatch, arguments, failed, rewritten):
    drifting.trials[0].outcome = "error" if failed else "ok"
    monkeypatch.setattr(command, "measure", lambda options: drifting)
    assert command.run(parse_options(arguments)) == int(failed)
    assert ("stale" not in page.read_text()) == rewritten


def test_the_real_page_has_its_markers():
    text = (Path(__file__).parents[2] / "docs/performance.md").read_text()
    assert f"{BEGIN}\nnew\n{END}" in with_results(text, "new")
    with pytest.raises(BenchError):
        with_results(text.replace(END, ""), "new")
