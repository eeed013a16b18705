"""`python -m bench.serving`: how soon a busy server counts tokens, and how it treats a crowd of clients."""

import argparse
import asyncio
import contextlib
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median, quantiles

import aiohttp
import psutil

from bench import machine, texts
from bench.client import Request, complete
from bench.options import DEFAULT_MODEL
from bench.programs import run_main, table, write_section
from bench.prose import Writer
from bench.report import PAGE
from bench.results import BenchError, Reply
from bench.servers import BASELINE, KCPP, Server, launch
from kcpp.models import resolve

STREAMS = 8
STREAM_TOKENS = 1000  # far more than they write while the counts are timed
COUNTED_TOKENS = 200
COUNTS = 500
COUNT_SECONDS = 4
CLIENTS = 64
TURNS = 2
CROWD_PROMPT_TOKENS = 16
CROWD_REPLY_TOKENS = 16
FULL_ROUNDS = 2
# The route, the field for the text, and the field with the ids.
COUNT_ROUTES = {KCPP: ("/api/extra/tokencount", "prompt", "ids"), BASELINE: ("/tokenize", "content", "tokens")}


@dataclass
class Crowd:
    replies: list[Reply] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return max(reply.last_text_at for reply in self.replies) - min(reply.sent_at for reply in self.replies)

    @property
    def most_overtaken(self) -> int:
        """The most requests that were sent after one, and yet got their first text before it."""
        return max(
            sum(other.sent_at > reply.sent_at and other.first_text_at < reply.first_text_at for other in self.replies)
            for reply in self.replies
        )


@dataclass
class Measured:
    idle: list[float] = field(default_factory=list)
    busy: list[float] = field(default_factory=list)
    crowds: list[Crowd] = field(default_factory=list)


async def _time_counts(http: aiohttp.ClientSession, server: Server, writer: Writer) -> list[float]:
    """One call after the other, as SillyTavern makes them, each for a new text."""
    path, text_field, ids_field = COUNT_ROUTES[server]
    bodies = [writer.passage(COUNTED_TOKENS) for _ in range(10)]
    passages = [f"{number}. {bodies[number % len(bodies)]}" for number in range(COUNTS)]
    deadline, times = time.perf_counter() + COUNT_SECONDS, []
    for passage in passages:
        started = time.perf_counter()
        async with http.post(path, json={text_field: passage}, raise_for_status=True) as response:
            count = len((await response.json())[ids_field])
        times.append(time.perf_counter() - started)
        if count < COUNTED_TOKENS / 2:
            raise BenchError(f"it counted {count} tokens in a text of about {COUNTED_TOKENS}")
        if started > deadline:
            break
    return times


async def _count_beside_streams(port: int, server: Server, writer: Writer) -> tuple[list[float], list[float]]:
    async with aiohttp.ClientSession(f"http://127.0.0.1:{port}") as http, contextlib.AsyncExitStack() as stack:
        idle = await _time_counts(http, server, writer)
        readers = []
        for seed in range(STREAMS):
            body = Request(texts.SHORT_PROMPT, STREAM_TOKENS).body(seed)
            response = await stack.enter_async_context(http.post("/v1/completions", json=body, raise_for_status=True))
            await response.content.readline()
            readers.append(asyncio.create_task(response.read()))
            stack.callback(readers[-1].cancel)
        busy = await _time_counts(http, server, writer)
        if any(reader.done() for reader in readers):
            raise BenchError("a reply ended while the counts were timed")
        return idle, busy


def serve_crowd(port: int, writer: Writer) -> Crowd:
    """Each client asks again as soon as it has its answer, so an unfair queue would keep the unlucky ones waiting."""
    crowd = Crowd()

    def client(prompts: Sequence[str]) -> None:
        for prompt in prompts:
            try:
                (reply,) = complete(port, [Request(prompt, CROWD_REPLY_TOKENS)], seed=1)
                if reply.completion_tokens != CROWD_REPLY_TOKENS:
                    raise BenchError(f"it wrote {reply.completion_tokens} of {CROWD_REPLY_TOKENS} tokens")
                crowd.replies.append(reply)
            except BenchError as error:
                crowd.failures.append(str(error))

    scripts = [[writer.passage(CROWD_PROMPT_TOKENS, "Then") for _ in range(TURNS)] for _ in range(CLIENTS)]
    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(client, scripts))
    if not crowd.replies:
        raise BenchError(f"every request failed: {crowd.failures[0]}")
    return crowd


def _column(measured: Measured) -> dict[str, str]:
    crowds = measured.crowds
    waits = [reply.first_text_at - reply.sent_at for crowd in crowds for reply in crowd.replies]
    failed = sum(len(crowd.failures) for crowd in crowds)
    return {
        "Counting tokens, idle: median": f"{1000 * median(measured.idle):.1f} ms",
        f"Beside {STREAMS} replies: median": f"**{1000 * median(measured.busy):.1f} ms**",
        f"Beside {STREAMS} replies: 95th percentile": f"{1000 * quantiles(measured.busy, n=20)[-1]:.1f} ms",
        f"{CLIENTS} clients: requests that failed": f"**{failed}** of {failed + len(waits)}",
        "Wait for the first text: median": f"{median(waits):.1f} s",
        "Wait for the first text: longest": f"{max(waits):.1f} s",
        "Most later requests that overtook one": str(max(crowd.most_overtaken for crowd in crowds)),
        "Time until all were served: median": f"{median(crowd.seconds for crowd in crowds):.1f} s",
    }


def comparison(results: dict[Server, Measured]) -> str:
    columns = list(map(_column, results.values()))
    rows = ([name, *(column[name] for column in columns)] for name in columns[0])
    return table(["", *(server.name for server in results)], rows)


def measure(servers: Sequence[Server], model: Path, threads: int, rounds: int) -> dict[Server, Measured]:
    results = {server: Measured() for server in servers}
    for number in range(rounds):
        for server in servers[:: -1 if number % 2 else 1]:
            writer, measured = Writer(f"serving {number}"), results[server]
            with tempfile.TemporaryDirectory() as folder, launch(server.command, model, threads, Path(folder)) as run:
                idle, busy = asyncio.run(_count_beside_streams(run.port, server, writer))
                measured.idle += idle
                measured.busy += busy
                measured.crowds.append(serve_crowd(run.port, writer))
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="With any option, the docs are left alone.")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--rounds", type=int, default=FULL_ROUNDS, choices=range(1, 101), metavar="N")
    parser.add_argument("--alone", action="store_true", help="leave out llama-server")
    options = parser.parse_args()
    model = resolve(options.model)
    threads = psutil.cpu_count(logical=False) or 1
    results = measure([KCPP] if options.alone else [KCPP, BASELINE], model.path, threads, options.rounds)
    block = (
        f"{model.name} on {machine.cpu_name()}, {threads} threads, rounds: {options.rounds}.\n\n{comparison(results)}"
    )
    print(block)
    if options == parser.parse_args([]):
        write_section(PAGE, "serving", block)
    if failures := [failure for crowd in results[KCPP].crowds for failure in crowd.failures]:
        raise BenchError(f"kcpp failed {len(failures)} requests; the first: {failures[0]}")


if __name__ == "__main__":
    run_main(main)
