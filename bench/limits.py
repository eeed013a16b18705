"""`python -m bench.limits`: the time and memory that large inputs take, at a usual size and at ten times that."""

import argparse
import base64
import functools
import io
import random
import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import requests
from PIL import Image

from bench import machine
from bench.footprint import high_water_mark
from bench.programs import run_main, table, write_section
from bench.prose import Writer
from bench.results import BenchError
from bench.servers import KCPP, ROOT, launch
from kcpp.models import resolve

PAGE = ROOT / "docs/limits.md"
MODEL = "hf:HuggingFaceTB/SmolVLM-256M-Instruct"
GROWTH = 10

Json = dict[str, Any]


@dataclass(frozen=True)
class Job:
    name: str
    usual: int
    route: str
    body: Callable[[int], Json]


@functools.cache
def _words() -> list[str]:
    return re.findall(r"[a-z]+", Writer("limits").passage(2000))


def _phrases(count: int, words: int) -> list[str]:
    chooser = random.Random(count)
    return [" ".join(chooser.choices(_words(), k=words)) for _ in range(count)]


def _text(characters: int) -> str:
    return ". ".join(_phrases(characters // 20, 10))[:characters]


def _messages(count: int) -> list[Json]:
    texts = _phrases(count + 1, 40)
    return [{"role": ("user", "assistant")[index % 2], "content": text} for index, text in enumerate(texts)]


def _reply(**fields: Any) -> Json:
    """The context is so small that the model's own work hides nothing."""
    return {"prompt": "Once", "max_length": 2, "max_context_length": 128, "temperature": 0} | fields


def _schema(properties: int) -> Json:
    fields = {f"field_{index}": {"type": "string", "maxLength": 10 + index % 50} for index in range(properties)}
    return {"type": "object", "properties": fields, "required": list(fields)}


def _tools(count: int) -> Json:
    functions = [
        {"name": f"tool_{index}", "description": _text(200), "parameters": _schema(5)} for index in range(count)
    ]
    return {"messages": _messages(0), "tools": [{"type": "function", "function": each} for each in functions]}


def _grammar(rules: int) -> str:
    lines = [f'r{index} ::= "{phrase}" [0-9]*' for index, phrase in enumerate(_phrases(rules, 3))]
    return "\n".join([f"root ::= {' | '.join(f'r{index}' for index in range(rules))}", *lines])


def _picture(megapixels: int) -> Json:
    file = io.BytesIO()
    Image.linear_gradient("L").resize((2000, 500 * megapixels)).convert("RGB").save(file, "PNG")
    part = {"type": "image", "data": base64.b64encode(file.getvalue()).decode()}
    return {"messages": [{"role": "user", "content": [part]}]}


def _lorebook(entries: int) -> Json:
    texts = _phrases(entries, 60)
    return {"entries": {str(index): {"key": text.split()[:3], "content": text} for index, text in enumerate(texts)}}


def _story(count: int) -> Json:
    nodes = [
        {"id": f"n{index}", "parent": f"n{index - 1}" if index else None, "role": "user", "text": text, "created": 0}
        for index, text in enumerate(_phrases(count, 40))
    ]
    story = {"story": {"kind": "story", "leaf": nodes[-1]["id"]}, "nodes": nodes}
    return {"format": "kcpp", "version": 1, "stories": [story]}


_GENERATE, _CHAT, _COUNT = "/api/v1/generate", "/v1/chat/completions", "/api/extra/tokencount"
JOBS = (
    Job("Characters of a prompt, trimmed", 400_000, _GENERATE, lambda size: _reply(prompt=_text(size))),
    Job("Messages of a chat, trimmed", 1000, _CHAT, lambda size: _reply(messages=_messages(size))),
    Job("Tools, counted", 100, _COUNT, _tools),
    Job("Stop strings", 400, _GENERATE, lambda size: _reply(stop=_phrases(size, 3))),
    Job("Banned phrases", 10_000, _GENERATE, lambda size: _reply(banned_tokens=_phrases(size, 4))),
    Job("Rules of a grammar", 1000, _GENERATE, lambda size: _reply(grammar=_grammar(size))),
    Job("Properties of a schema", 100, _GENERATE, lambda size: _reply(json_schema=_schema(size))),
    Job("Megapixels of a PNG, counted", 6, _COUNT, _picture),
    Job("Entries of an imported lorebook", 1000, "/app/import?name=book.json", _lorebook),
    Job("Edits of an imported story", 2000, "/app/import?name=story.json", _story),
)


def cost(model: Path, job: Job, size: int) -> tuple[float, int]:
    """CPU seconds and the rise of the peak memory, over all processes of a new server that has done a tiny such job."""
    command = (*KCPP.command, "--nodraft", "--nodiskcache")
    with tempfile.TemporaryDirectory() as folder, launch(command, model, 1, Path(folder)) as running:

        def send(amount: int) -> None:
            response = requests.post(f"http://127.0.0.1:{running.port}{job.route}", json=job.body(amount), timeout=600)
            if not response.ok:
                raise BenchError(f"{job.name}, {amount:,}: status {response.status_code}, {response.text[:200]}")

        def used() -> tuple[float, int]:
            seconds = sum(times.user + times.system for times in (process.cpu_times() for process in tree))
            return seconds, sum(high_water_mark(process.pid) for process in tree)

        send(job.usual // 100 * 2 or 1)
        tree = [root := psutil.Process(running.pid), *root.children(recursive=True)]
        for process in tree:
            Path(f"/proc/{process.pid}/clear_refs").write_text("5")  # the peak becomes the present size
        before = used()
        send(size)
        after = used()
    return after[0] - before[0], after[1] - before[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="With any option, the docs are left alone.")
    parser.add_argument("--only", default="", metavar="WORD", help="the jobs with this in their name")
    options = parser.parse_args()
    model, rows = resolve(MODEL), []
    for job in (each for each in JOBS if options.only.lower() in each.name.lower()):
        costs = [cost(model.path, job, size) for size in (job.usual, GROWTH * job.usual)]
        times, memories = [f"{each[0]:.2f} s" for each in costs], [f"{each[1] / 1e6:,.0f} MB" for each in costs]
        rows.append([job.name, f"{job.usual:,}", *times, *memories])
    header = ["Input", "Usual size", "CPU time", "At ten times", "Memory", "At ten times"]
    block = f"{model.name} on {machine.cpu_name()}, with one thread.\n\n{table(header, rows)}"
    print(block)
    if options == parser.parse_args([]):
        write_section(PAGE, "limits", block)


if __name__ == "__main__":
    run_main(main)
