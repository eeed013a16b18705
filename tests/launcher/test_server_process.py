"""The server as the launcher's child, and the estimate of its memory."""

import contextlib
import socket
import sys

import psutil
import pytest
import requests

from kcpp._errors import ModelError
from kcpp.cli.given import Given
from kcpp.cli.loader import ModelLoader
from kcpp.cli.options import options_from
from kcpp.cli.request_log import _summary
from kcpp.engine.values import Finished, FinishReason, Usage
from kcpp.launcher import form
from kcpp.launcher.estimate import Forecast, Need
from kcpp.launcher.facts import facts_of
from kcpp.launcher.server_process import _SPEEDS, Phase, ServerProcess, with_a_free_port
from kcpp.models import inspect_gguf
from tests.launcher.measuring import estimated_and_measured
from tests.models.helpers import MEGABYTE, fake_gguf
from tests.support.real_models import small_model
from tests.support.servers import environment, run_kcpp, wait_until


@pytest.fixture
def start():
    with contextlib.ExitStack() as stack:

        def start(model, **settings):
            server = ServerProcess({"model": [str(model)], "port": 0, **settings}, environment(scripted=True))
            stack.callback(server.wait, 0)
            return server

        yield start


def test_it_tells_its_address_speed_and_memory_and_stops_with_its_worker(start, scripted_file):
    server = start(scripted_file, password="sesame")
    wait_until(lambda: server.status.phase is not Phase.STARTING)
    url, body = f"{server.status.url}/api/v1/generate", {"prompt": "Hello", "max_length": 5}
    assert requests.post(url, json=body, timeout=60).status_code == 401
    assert requests.post(url, json=body, headers={"Authorization": "Bearer sesame"}, timeout=60).ok
    assert float(wait_until(lambda: server.status.writing_speed).replace(",", "")) > 0
    assert wait_until(lambda: server.status.memory > 10 * MEGABYTE)
    (worker,) = psutil.Process(server.pid).children()
    server.stop()
    server.wait()
    assert (server.status.phase, worker.is_running()) == (Phase.STOPPED, False)
    assert [server.log.get() for _ in range(server.log.qsize())][-1] == "Stopped."


def test_a_download_shows_progress_is_cancelled_and_resumes_and_a_failure_has_its_reason(start, hub):
    hub.publish("Owner/Repo", {"Tiny.gguf": fake_gguf(size=2 * MEGABYTE)})
    hub.hold_after = MEGABYTE
    server = start("hf:Owner/Repo")
    wait_until(lambda: server.status.fraction)
    assert (server.status.activity, server.status.amount.endswith("of 2 MB")) == ("Downloading", True)
    server.stop()
    server.wait()
    assert server.status.phase is Phase.STOPPED

    server = start("hf:Owner/Repo")
    server.wait()
    assert hub.requests[-1].headers["Range"]
    assert (server.status.phase, "Tiny.gguf" in server.status.failure) == (Phase.FAILED, True)


def test_only_the_usual_port_gives_way_when_it_is_taken(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        monkeypatch.setattr(form.SETTINGS["port"].declared.field, "default", port)
        assert with_a_free_port({})["port"] > port
        assert with_a_free_port({"port": port}) == {"port": port}


def test_without_a_display_the_program_says_so_and_how_to_start():
    result = run_kcpp()
    assert (result.returncode, "no display" in result.stderr, "kcpp --model" in result.stderr) == (2, True, True)


def test_facts_come_from_the_header_and_a_bad_file_is_explained(tmp_path):
    facts = facts_of(str(small_model()))
    assert (facts.quantization, facts.trained_context, facts.size) == ("Q8_0", 8192, small_model().stat().st_size)
    assert facts_of("hf:Owner/NotDownloaded") is None
    (page := tmp_path / "page.gguf").write_text("<!DOCTYPE html>")
    with pytest.raises(ModelError, match=r"page\.gguf"):
        facts_of(str(page))


def test_the_bar_follows_the_slider_before_the_estimate_is_in():
    assert Forecast((Need("RAM", 500, 900, 100),), 1024, "").at(4096).needs == (Need("RAM", 800, 900, 400),)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_estimate_is_within_a_tenth_of_the_peak():
    estimated, measured = estimated_and_measured(small_model(), contextsize=2048)
    assert estimated == pytest.approx(measured, rel=0.1)


def test_a_file_that_ollama_named_by_its_hash_goes_by_the_name_inside(tmp_path):
    (blob := tmp_path / f"sha256-{'0' * 64}").symlink_to(small_model())
    options = options_from(Given({"model": [str(blob)]}), print)
    plan = ModelLoader(options, None).plan(options, print, print)
    assert plan.name == inspect_gguf(blob).metadata["general.name"]


@pytest.mark.parametrize("drafted", [0, 9])
def test_the_speeds_are_read_from_the_consoles_own_line(drafted):
    usage = Usage(read_tokens=2000, prompt_seconds=1, generated_tokens=11, generation_seconds=2, drafted_tokens=drafted)
    assert _SPEEDS.match(f"#1 {_summary(Finished(FinishReason.LENGTH, usage=usage))}").groups() == ("2,000", "5.0")
