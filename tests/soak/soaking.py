"""One server under 32 clients. Models are swapped in the first third; then one process must last, and not grow."""

import asyncio
import contextlib
import itertools
import json
import random
import re
import time
from dataclasses import dataclass, field
from statistics import median

import psutil

from kcpp.engine.values import MemoryKind
from tests.soak.clients import clients_of
from tests.soak.dialects import DIALECTS
from tests.soak.words import CacheFiles, words_in
from tests.support.scripted import scripted_model
from tests.support.servers import Server, wait_until
from tests.support.tiny_berts import bert_file
from tests.support.tiny_projectors import projector_of_width, tiny_media_model

CLIENTS = 32
_SMALL_POOL = ("--contextsize", 1024, "--poolsize", 3072, "--parallelrequests", 6, "--cacheram", 2, "--cachedisk", 32)
_SECONDS_BETWEEN_SWAPS = 20
_PROCESSES = ("server", "worker", "embedder")


@dataclass
class Outcome:
    counts: dict
    problems: list
    levels: dict = field(default_factory=dict)  # by process and measure: the medians after warm-up and at the end

    def untried(self, is_scripted):
        """A check that nothing has reached proves nothing."""
        kinds = ["swaps", "cache files with a word", "picture", *(each.__name__ for each in DIALECTS)]
        kinds += ["spliced or shifted", "compared with a cold read"] if is_scripted else []
        return [f"never tried: {kind}" for kind in kinds if not self.counts.get(kind)]

    def growths(self, share, megabytes):
        allowed = {"MB": lambda before: before * share + megabytes, "open files": lambda _: 4, "threads": lambda _: 8}
        return [
            f"{process}: {measure} went from {before:.0f} to {after:.0f}"
            for (process, measure), (before, after) in self.levels.items()
            if after - before > allowed[measure](before)
        ]


def _write_configs(folder, is_scripted):
    """One for each kind of memory. The first can shift."""
    for number, kind in enumerate(MemoryKind if is_scripted else ("ultravox", "gemma3", "qwen2vl", "qwen35")):
        (own := folder / "models" / str(number)).mkdir(parents=True)
        if is_scripted:
            pace = 1200 if kind is MemoryKind.REWINDABLE else 0  # slow enough that moving text pays
            files = scripted_model(own, kind, pace), projector_of_width(own / "eyes.gguf", 64)
        elif kind == "ultravox":  # a plain Llama, which is given eyes in place of its ears
            files = tiny_media_model(kind, own)[0], projector_of_width(own / "eyes.gguf", 64)
        else:
            files = tiny_media_model(kind, own)
        (path := folder / f"{number}.kcpps").write_text(json.dumps({"model": str(files[0]), "mmproj": str(files[1])}))
        yield path


def _measures(process):
    return {"MB": process.memory_info().rss / 1e6, "open files": process.num_fds(), "threads": process.num_threads()}


async def _swap(clients, configs, seconds):
    until = time.monotonic() + seconds
    for number in itertools.count(1):
        await asyncio.sleep(min(_SECONDS_BETWEEN_SWAPS, seconds / len(configs) / 2))
        name = configs[0 if (is_last := time.monotonic() > until) else number % len(configs)].name
        await clients.call("/api/admin/reload_config", {"filename": name, "wait": True})
        clients.done["swaps"] += 1
        if is_last:
            return


async def _search_the_cache(clients, folder):
    files = CacheFiles(folder)
    while clients.goes_on:
        for tokens in list(files.new_ones()):
            words = words_in(json.loads(await clients.call("/api/extra/detokenize", {"ids": tokens}))["result"])
            clients.done["cache files with a word"] += bool(words)
            if len(words) > 1:
                clients.problems.append(f"one cache file holds {sorted(words)}")
        await asyncio.sleep(0.5)


async def _keep_busy(server, configs, cache, seconds, is_scripted):
    start, samples = time.monotonic(), []
    async with clients_of(server, is_scripted) as clients, asyncio.TaskGroup() as tasks:
        for number in range(CLIENTS):
            tasks.create_task(clients.converse(random.Random(number)))
        tasks.create_task(_search_the_cache(clients, cache))
        await _swap(clients, configs, seconds / 3)
        root = psutil.Process(server.process.pid)
        processes = dict(
            zip(_PROCESSES, [root, *sorted(root.children(), key=lambda it: -it.create_time())], strict=True)
        )
        while time.monotonic() < start + seconds or len(samples) < 9:
            samples.append({(name, key): it for name, each in processes.items() for key, it in _measures(each).items()})
            await asyncio.sleep(0.5)
        clients.goes_on = False
    third = len(samples) // 3
    windows = samples[third : 2 * third], samples[-third:]
    levels = {key: tuple(median(each[key] for each in window) for window in windows) for key in samples[0]}
    return Outcome(dict(clients.done), clients.problems, levels)


def soak(folder, seconds, is_scripted):
    configs, cache = list(_write_configs(folder, is_scripted)), folder / "cache"
    flags = (*_SMALL_POOL, "--admin", "--admindir", folder, "--cachedir", cache, "--cachewrites", 10**6, "--threads", 1)
    flags += ("--embeddingsmodel", bert_file(folder / "models"), "--draftamount", 8)
    with contextlib.closing(Server(None, configs[0], *flags, scripted=is_scripted)) as server:
        outcome = asyncio.run(_keep_busy(server, configs, cache, seconds, is_scripted))
        wait_until(lambda: "\nkcpp_replies_running 0.0" in server.get("/metrics").text)
        metrics = server.get("/metrics").text
    must_be_none = r'^kcpp_(?:requests_under_way|model_crashes_total|replies_total\{reason="error"\}) (?!0\.0).*'
    outcome.problems += re.findall(must_be_none, metrics, re.MULTILINE)
    return outcome
