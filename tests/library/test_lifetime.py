import asyncio
import gc
import logging
import os
import pickle
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import kcpp
from tests.support.real_models import small_model
from tests.support.scripted import SCRIPTED_LIBRARY
from tests.support.tiny_models import tiny_model


@pytest.fixture
def single(load_scripted):
    """While one reply runs, the next waits for it."""
    return load_scripted(parallel_requests=1, context_size=100_000)


def assert_is_idle(model):
    assert model.complete("[[next]]").usage.queue_seconds < 60


@pytest.mark.timeout(90)
def test_each_way_of_leaving_a_stream_cancels_it(single):
    stream = single.stream("x")
    for _ in stream:
        break
    assert stream.reply().finish_reason == "cancelled"
    with single.stream("x") as stream:
        next(stream)
    assert stream.reply().finish_reason == "cancelled"
    next(single.stream("x"))
    assert_is_idle(single)


@pytest.mark.timeout(90)
def test_cancelling_a_task_cancels_its_reply(single):
    async def main():
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(single.acomplete_many(["x", "y"]), 0.05)
        stream = single.astream("x")
        async for _ in stream:
            break
        return await stream.reply()

    assert asyncio.run(main()).finish_reason == "cancelled"
    assert_is_idle(single)


@pytest.mark.parametrize("method", ["abort", "close"])
def test_another_thread_ends_a_reply_with_its_text_so_far(single, method):
    written = threading.Semaphore(0)
    with ThreadPoolExecutor(1) as thread:
        asked = thread.submit(single.complete, "x", stopping_criteria=[lambda *_: written.release()])
        for _ in range(5):
            written.acquire()
        getattr(single, method)()
    assert asked.result().finish_reason == "cancelled"
    assert len(asked.result().text) >= 4


def test_a_closed_model_refuses_every_call(scripted):
    stepper = scripted.stepper()
    scripted.close()
    scripted.close()
    scripted.abort()
    for call in (scripted.complete, scripted.chat, scripted.stream, scripted.tokenize, scripted.score, stepper.feed):
        with pytest.raises(kcpp.ClosedError, match="scripted is closed"):
            call("some text")
    assert scripted.closed


def test_a_dropped_model_closes_and_a_stream_keeps_it_open(scripted):
    before = threading.active_count()
    stream = kcpp.load(scripted.path).stream("[[kept]]")
    gc.collect()
    assert stream.reply().text == "kept"
    del stream
    gc.collect()
    assert threading.active_count() <= before


def test_a_model_pickles_as_the_way_to_open_it(load_scripted, scripted_file, monkeypatch):
    monkeypatch.chdir(scripted_file.parent)
    pickled = pickle.dumps(load_scripted(scripted_file.name, context_size=512, on_progress=lambda _: None))
    monkeypatch.chdir("/")
    assert b"_library" not in pickled
    with pickle.loads(pickled) as again:
        assert (again.context_size, again.complete("[[same]]").text) == (512, "same")


_ENDINGS = {
    "an open stream": "stream = model.stream('x', logits_processors=[lambda *_: None]); next(stream)",
    "a busy thread": "threading.Thread(target=model.complete, args=['x'], daemon=True).start(); time.sleep(0.1)",
    "ctrl+c": """
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            model.complete('x')
        except KeyboardInterrupt:
            assert model.complete('[[next]]').text == 'next'
    """,
    "a drop inside a log handler": """
        class Collecting(logging.Handler):
            def emit(self, record):
                gc.collect()
        gc.disable()
        logging.root.addHandler(Collecting())
        logging.root.setLevel(logging.DEBUG)
        model.cycle = model
        del model
        logging.info('collects')
    """,
    "a daemon thread that loads": """
        loading = threading.Event()
        def load():
            while True:
                kcpp.load(model.path, threads=1, on_progress=lambda _: loading.set())
        threading.Thread(target=load, daemon=True).start()
        loading.wait()
    """,
    "a fork": """
        if not os.fork():
            try:
                model.complete('[[child]]')
            except kcpp.ClosedError:
                sys.exit(7)
        assert os.waitstatus_to_exitcode(os.wait()[1]) == 7
    """,
}


@pytest.mark.parametrize("ending", _ENDINGS)
def test_a_program_ends_quietly_after(ending, scripted_file):
    is_real = ending in ("a drop inside a log handler", "a daemon thread that loads")  # llama.cpp logs, and takes time
    opening = f"{str(small_model())!r}, threads=1" if is_real else f"{str(scripted_file)!r}, context_size=100_000"
    program = "import gc, kcpp, logging, os, signal, sys, threading, time\n"
    program += f"model = kcpp.load({opening}, parallel_requests=1)\n"
    command = [sys.executable, "-Wignore::DeprecationWarning", "-c", program + textwrap.dedent(_ENDINGS[ending])]
    environment = os.environ if is_real else {**os.environ, "KCPP_LIBRARY": str(SCRIPTED_LIBRARY)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=90, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_loading_tells_its_progress_and_an_exception_cancels_it(tmp_path):
    file, told = tiny_model("window", tmp_path), []
    kcpp.load(file, on_progress=told.append).close()
    assert told[-1] == kcpp.Progress("loading", "tiny-window", 1)
    with pytest.raises(ZeroDivisionError):
        kcpp.load(file, on_progress=lambda _: 1 / 0)


def test_native_logs_go_to_logging_by_level(tmp_path, caplog, capfd):
    file = tiny_model("window", tmp_path)
    kcpp.load(file).close()
    assert all(record.levelno >= logging.WARNING for record in caplog.records)
    with caplog.at_level(logging.INFO, "kcpp.native"):
        kcpp.load(file).close()
    assert any("tiny-window" in record.message for record in caplog.records if record.name == "kcpp.native")
    assert capfd.readouterr() == ("", "")
