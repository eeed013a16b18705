import json
import sys
from pathlib import Path

import psutil
import pytest

from bench import footprint
from bench.runner import Runner, rotated
from bench.servers import Server
from bench.workloads import FOOTPRINT, WORKLOADS

MOCK = Path(__file__).with_name("mock_server.py")


@pytest.fixture
def compare(tmp_path):
    """Runs a workload on one mock for each fault given; None is a sound one. The first is the baseline."""

    def run(workload, *faults, round_number=1):
        command = (sys.executable, str(MOCK), "{port}", str(tmp_path / "journal"))
        servers = [Server(fault or "sound", command + (("--fault", fault) if fault else ())) for fault in faults]
        runner = Runner(servers, servers[0].name, tmp_path / "model.gguf", 1, tmp_path)
        return {trial.server: trial for trial in runner.compare(workload, round_number)}

    return run


@pytest.fixture
def journal(tmp_path):
    def read(key):
        entries = map(json.loads, (tmp_path / "journal").read_text().splitlines())
        return [entry[key] for entry in entries if key in entry]

    return read


def test_a_trial_records_the_text_and_the_servers_counts(compare):
    trial = compare(WORKLOADS["short"], None)["sound"]
    (reply,) = trial.timed
    assert trial.outcome == "ok"
    assert (reply.text, reply.first_chunk_length) == (" word" * 256, 5)
    assert (reply.prompt_tokens, reply.completion_tokens) == (len(WORKLOADS["short"].timed[0].prompt.split()), 256)


def test_every_server_gets_the_same_requests_and_an_empty_folder(compare, journal):
    compare(WORKLOADS["rolling"], None, "rejects_schema")
    requests = journal("request")
    assert len(requests) == 8
    assert requests[:4] == requests[4:]
    assert journal("found") == [[], []]


def test_resume_stops_the_server_cleanly_and_keeps_its_folder(compare, journal):
    assert compare(WORKLOADS["resume"], None)["sound"].outcome == "ok"
    assert journal("found") == [[], ["saved"]]


def test_the_crowd_asks_at_once(compare):
    trial = compare(WORKLOADS["crowd"], "waits_for_crowd")["waits_for_crowd"]
    assert (trial.outcome, len(trial.timed)) == ("ok", 8)


def test_a_missing_feature_is_unsupported(compare):
    assert compare(WORKLOADS["json"], None)["sound"].outcome == "unsupported"


@pytest.mark.parametrize(
    ("workload", "fault", "message"),
    [
        ("short", "stops_early", "wrote 100 tokens, not 256"),
        ("short", "no_usage", "no usage"),
        ("short", "fails_midway", "out of memory"),
        ("short", "refuses_all", "refused a plain request"),
        ("short", "cannot_start", "status 1: no such model"),
        ("edit", "buffers", "first chunk"),
        ("json", "rejects_schema", "bad schema"),
        ("json", "ignores_schema", "does not follow the schema"),
    ],
)
def test_any_other_failure_is_an_error(compare, workload, fault, message):
    trial = compare(WORKLOADS[workload], fault)[fault]
    assert trial.outcome == "error"
    assert message in trial.message


def test_a_server_that_reads_less_than_the_baseline_is_an_error_even_when_it_ran_first(compare):
    trials = compare(WORKLOADS["cold"], None, "truncates", round_number=2)
    assert [(name, trial.outcome) for name, trial in trials.items()] == [("truncates", "error"), ("sound", "ok")]
    assert "prompt tokens" in trials["truncates"].message


def test_a_failed_trial_leaves_no_process(compare, journal):
    compare(WORKLOADS["short"], "fails_midway")
    assert not psutil.pid_exists(journal("pid")[0])


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_footprint_workload_records_memory(compare, monkeypatch):
    monkeypatch.setattr(footprint, "SETTLE_SECONDS", 0)
    monkeypatch.setattr(footprint, "IDLE_SECONDS", 0.01)
    assert 5e6 < compare(FOOTPRINT, None)["sound"].footprint.peak_bytes < 100e6


def test_each_server_takes_each_place():
    assert ["".join(rotated("abc", number)) for number in (1, 2, 3, 4)] == ["abc", "bca", "cab", "abc"]
