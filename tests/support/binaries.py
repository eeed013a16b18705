"""Runs the single file, or an installed command, with nothing of the tests' environment."""

import contextlib
import os
import re
import subprocess
from pathlib import Path

import psutil

from tests.support.real_models import small_model
from tests.support.servers import Server

ROOT = Path(__file__).resolve().parents[2]
PREFIX = ROOT / "build/llama.cpp/prefix"
SMALL = ("--threads", 1, "--contextsize", 256, "--nodiskcache")
GREEDY = ("--gendefaults", '{"temperature": 0}', "--genlimit", 4)
QUESTION = "The capital of France is"


def run(*command, env, **options):
    return subprocess.run(list(map(str, command)), env=env, capture_output=True, text=True, check=False, **options)


def answers(*command, env, flags=(), model=None):
    """Has the real model say what it knows, and returns the log."""
    result = run(*command, model or small_model(), *SMALL, *GREEDY, "--debugmode", "-p", QUESTION, *flags, env=env)
    assert (result.returncode, result.stdout.split()[:1]) == (0, ["Paris."]), result.stdout + result.stderr[-3000:]
    return result.stderr


def cpu_module_in(log):
    return re.search(r"loaded CPU backend from .*ggml-cpu-?(\w*)\.", log)[1]


def uses_our_kernels(log):
    return "CPU_PACKED" in log


@contextlib.contextmanager
def serving(command, env, *flags, model=None):
    server = Server(model or small_model(), *SMALL, *flags, command=list(map(str, command)), env=env)
    with contextlib.closing(server):
        yield server


def chats(server):
    body = {"messages": [{"role": "user", "content": "What is the capital of France?"}], "temperature": 0}
    response = server.post("/v1/chat/completions", {**body, "max_tokens": 12})
    return response.ok and "Paris" in response.json()["choices"][0]["message"]["content"]


def serves_the_whole_app(server):
    """Lazily loaded chunks too, which only other scripts name."""
    waiting, seen = {"/"}, set()
    while waiting:
        seen.add(path := waiting.pop())
        response = server.get(path)
        assert response.ok, path
        waiting |= set(re.findall(r"/assets/[\w-]+\.\w+", response.text)) - seen
    return any(path.endswith(".js") for path in seen)


def worker_of(server):
    return next(child for child in psutil.Process(server.process.pid).children() if "worker" in child.cmdline()[-1])


def make(*arguments):
    """As from a shell, and not as a part of the make that runs the tests."""
    env = {name: value for name, value in os.environ.items() if name not in ("MAKEFLAGS", "MAKELEVEL", "MFLAGS")}
    subprocess.run(["make", *map(str, arguments)], cwd=ROOT, env=env, check=True)
