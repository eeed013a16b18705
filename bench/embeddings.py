"""`python -m bench.embeddings`: how fast texts are embedded and reranked, and what that costs a running reply."""

import argparse
import asyncio
import contextlib
import itertools
import json
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import aiohttp
import psutil

from bench import machine
from bench.client import Request
from bench.options import DEFAULT_MODEL
from bench.programs import run_main, table, write_section
from bench.prose import Writer
from bench.report import PAGE
from bench.results import BenchError
from bench.servers import KCPP, LLAMA_SERVER, launch
from kcpp.models import resolve

EMBEDDER = "hf:sentence-transformers/all-MiniLM-L6-v2"
RERANKER = "hf:cross-encoder/ms-marco-MiniLM-L6-v2"
REPLY_TOKENS = 2000  # more than it writes while it is timed

_KCPP = (sys.executable, *"-m kcpp --embeddingsmodel {model} --port {port} --threads {threads}".split())  # noqa: SIM905
_LLAMA = (str(LLAMA_SERVER), *"-m {model} --port {port} -t {threads} --embeddings".split())  # noqa: SIM905
SERVERS = {"kcpp": _KCPP, "llama-server": _LLAMA, "llama-server, 32 slots": (*_LLAMA, "-np", "32", "-c", "16384")}


@dataclass(frozen=True)
class Workload:
    name: str
    inputs: int
    tokens: int
    clients: int = 1
    model: str = EMBEDDER

    @property
    def ranks(self) -> bool:
        return self.model == RERANKER

    def bodies(self) -> Iterator[dict[str, object]]:
        """Each text has a number of its own, so that no cache helps."""
        writer = Writer(self.name)
        texts = [writer.passage(self.tokens) for _ in range(self.inputs)]
        for number in itertools.count():
            batch = [f"{number} {text}" for text in texts]
            yield {"query": f"Who was there on day {number}?", "documents": batch} if self.ranks else {"input": batch}


PASSAGES = Workload("16 passages a request", 16, 180)
WORKLOADS = (
    Workload("64 sentences a request", 64, 16),
    PASSAGES,
    Workload("One sentence a request", 1, 16),
    Workload("16 clients, one sentence each", 1, 16, clients=16),
    Workload("16 passages a request, Q8_0", 16, 180, model=f"{EMBEDDER}:Q8_0"),
    Workload("Reranking 16 passages", 16, 120, model=RERANKER),
)


async def tokens_per_second(port: int, workload: Workload, seconds: float) -> float:
    bodies, route = workload.bodies(), "/v1/rerank" if workload.ranks else "/v1/embeddings"

    async def send(http: aiohttp.ClientSession) -> int:
        async with http.post(f"http://127.0.0.1:{port}{route}", json=next(bodies)) as response:
            text = await response.text()
        if response.status != 200:
            raise BenchError(f"{workload.name}: status {response.status}, {text[:200]}")
        # Reading every float would take a core from the server.
        usage, _ = json.JSONDecoder().raw_decode(text, text.index("{", text.rindex('"usage"')))
        return int(usage["prompt_tokens"])

    async def client(http: aiohttp.ClientSession, until: float) -> int:
        tokens = 0
        while time.perf_counter() < until:
            tokens += await send(http)
        return tokens

    async with aiohttp.ClientSession() as http:
        await send(http)
        started = time.perf_counter()
        counts = await asyncio.gather(*(client(http, started + seconds) for _ in range(workload.clients)))
        return sum(counts) / (time.perf_counter() - started)


@contextlib.asynccontextmanager
async def _reply_speed(port: int, speeds: list[float]) -> AsyncIterator[None]:
    """A reply runs for as long as the block."""
    body = Request("Once upon a time", REPLY_TOKENS).body(1) | {"logprobs": 1}
    tokens = 0

    async def count(response: aiohttp.ClientResponse) -> None:
        nonlocal tokens
        async for line in response.content:
            if line.startswith(b"data: {") and (choices := json.loads(line[6:])["choices"]):
                tokens += len((choices[0].get("logprobs") or {}).get("tokens", ()))

    async with (
        aiohttp.ClientSession() as http,
        http.post(f"http://127.0.0.1:{port}/v1/completions", json=body) as reply,
    ):
        await reply.content.readline()
        counting, started = asyncio.create_task(count(reply)), time.perf_counter()
        yield
        speeds.append(tokens / (time.perf_counter() - started))
        counting.cancel()


async def beside_a_reply(port: int, seconds: float) -> str:
    replies: list[float] = []
    alone = await tokens_per_second(port, PASSAGES, seconds)
    async with _reply_speed(port, replies):
        await asyncio.sleep(seconds)
    async with _reply_speed(port, replies):
        together = await tokens_per_second(port, PASSAGES, 2 * seconds)
    kept = f"{replies[1] / replies[0]:.0%} of its speed, and the passages {together / alone:.0%} of theirs"
    return f"with passages sent without a pause, a reply keeps {kept}."


def measure(servers: list[str], threads: int, rounds: int, seconds: float) -> dict[tuple[str, Workload], list[float]]:
    speeds = defaultdict(list)
    for number, source in itertools.product(range(rounds), dict.fromkeys(each.model for each in WORKLOADS)):
        model = resolve(source).path
        for name in servers[:: -1 if number % 2 else 1]:
            command = (*SERVERS[name], *(("--pooling", "rank") if source == RERANKER else ()))
            with tempfile.TemporaryDirectory() as folder, launch(command, model, threads, Path(folder)) as running:
                for workload in (each for each in WORKLOADS if each.model == source):
                    speeds[name, workload].append(asyncio.run(tokens_per_second(running.port, workload, seconds)))
    return speeds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="With any option, the docs are left alone.")
    parser.add_argument("--rounds", type=int, default=2, choices=range(1, 101), metavar="N")
    parser.add_argument("--seconds", type=float, default=1.2, help="for each workload in each round")
    parser.add_argument("--threads", type=int, default=psutil.cpu_count(logical=False) or 1)
    parser.add_argument("--alone", action="store_true", help="leave out llama-server")
    options = parser.parse_args()
    servers = ["kcpp"] if options.alone else list(SERVERS)
    speeds = measure(servers, options.threads, options.rounds, options.seconds)
    rows = []
    for workload in WORKLOADS:
        ours, *others = figures = [median(speeds[name, workload]) for name in servers]
        rows.append(
            [workload.name, *(f"{each:,.0f}" for each in figures), f"**{ours / max(others):.2f}**" if others else ""]
        )
    embedder, writer = resolve(EMBEDDER), resolve(DEFAULT_MODEL)
    command = (*KCPP.command, "--embeddingsmodel", str(embedder.path))
    with (
        tempfile.TemporaryDirectory() as folder,
        launch(command, writer.path, options.threads, Path(folder)) as running,
    ):
        sharing = asyncio.run(beside_a_reply(running.port, 2 * options.seconds))
    machine_line = f"{machine.cpu_name()}, {options.threads} threads, rounds: {options.rounds}"
    block = f"{embedder.name} and {resolve(RERANKER).name} on {machine_line}.\n\n"
    block += f"{table(['Tokens a second', *servers, 'kcpp / best other'], rows)}\n\nBeside {writer.name}: {sharing}"
    print(block)
    if options == parser.parse_args([]):
        write_section(PAGE, "embeddings", block)


if __name__ == "__main__":
    run_main(main)
