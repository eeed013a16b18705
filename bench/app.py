"""`python -m bench.app`: the browser app's first load, and how it opens, types and streams in very long texts."""

import argparse
import itertools
import json
import tempfile
import urllib.request
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median, quantiles

from playwright.sync_api import Browser, Error, Page, sync_playwright

from bench import chromium, machine
from bench.options import DEFAULT_MODEL
from bench.programs import run_main, table, write_section
from bench.prose import Writer
from bench.report import PAGE
from bench.results import BenchError
from bench.servers import KCPP, launch
from kcpp.models import resolve

MESSAGES = 5000
STORY_WORDS = 200_000
ROUNDS = 3
TYPED = " and then the ferry turned back to the quay"
KEY_PAUSE_MS = 60
LAST_WORDS = "Here the text ends."
# A short context keeps the model's reading, which is not the subject, out of the running time.
SAMPLER = {"max_length": 150, "ban_eos_token": True, "max_context_length": 768}

# A message that is posted in an animation frame arrives once that frame has been laid out and painted.
PROBES = """
const afterPaint = (act) => requestAnimationFrame(() => {
    const channel = new MessageChannel();
    channel.port1.onmessage = () => act(performance.now());
    channel.port2.postMessage(0);
});
window.keyTimes = [];
addEventListener("keydown", ({ timeStamp }) => afterPaint((now) => keyTimes.push(now - timeStamp)), true);
window.opened = new Promise((resolve) => {
    const look = (now) => document.querySelector("main")?.textContent.includes(LAST) ? resolve(now) : afterPaint(look);
    afterPaint(look);
});
window.framesOfAReply = () => new Promise((resolve) => {
    const times = [];
    const note = () => {
        if (document.querySelector("main .icon-stop")) times.push(performance.now());
        else if (times.length > 0) return resolve(times);
        requestAnimationFrame(note);
    };
    note();
});
""".replace("LAST", json.dumps(LAST_WORDS))
LOADED_BYTES = """[...performance.getEntriesByType("navigation"), ...performance.getEntriesByType("resource")]
    .filter(({ name }) => !name.includes("/app/")).reduce((sum, each) => sum + each.encodedBodySize, 0)"""


@dataclass
class Subject:
    name: str
    kind: str
    texts: Sequence[str]
    loaded_bytes: int = 0
    openings: list[float] = field(default_factory=list)
    keys: list[float] = field(default_factory=list)
    frames: list[float] = field(default_factory=list)


def subjects() -> list[Subject]:
    writer = Writer("app")
    questions = [writer.passage(25).strip() for _ in range(50)]
    replies = [f"{writer.passage(70)}\n- **First:** {writer.passage(20)}- {writer.passage(20)}" for _ in range(50)]
    turns = itertools.cycle(itertools.chain.from_iterable(zip(questions, replies, strict=True)))
    paragraphs, story, words = itertools.cycle([writer.passage(120) + "\n" for _ in range(100)]), [], 0
    while words < STORY_WORDS:
        story.append(next(paragraphs))
        words += len(story[-1].split())
    return [
        Subject("A chat of 2 messages", "chat", [questions[0], LAST_WORDS]),
        Subject(f"{MESSAGES:,} messages", "chat", [*itertools.islice(turns, MESSAGES - 1), LAST_WORDS]),
        Subject(f"A story of {STORY_WORDS:,} words", "story", [*story, LAST_WORDS]),
    ]


def _call(method: str, url: str, body: object = None) -> dict[str, list[dict[str, object]]]:
    request = urllib.request.Request(url, json.dumps(body).encode() if body else None, method=method)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=120) as response:
        return dict(json.load(response))


def _store(url: str, subject: Subject) -> None:
    nodes = [
        {"id": f"n{at}", "parent": f"n{at - 1}" if at else None, "role": ("user", "assistant")[at % 2], "text": text}
        for at, text in enumerate(subject.texts)
    ]
    fields = {"leaf": nodes[-1]["id"], "sampler": SAMPLER}
    _call("PUT", url, {"client": "bench", "kind": subject.kind, "add": nodes, "set": fields})


def _use(page: Page, subject: Subject) -> None:
    subject.openings.append(page.evaluate("opened"))
    subject.loaded_bytes = page.evaluate(LOADED_BYTES)
    page.get_by_role("textbox").last.focus()
    page.keyboard.press("ControlOrMeta+End")
    page.evaluate("new Promise((done) => setTimeout(done, 100)).then(() => keyTimes.length = 0)")
    page.keyboard.type(TYPED, delay=KEY_PAUSE_MS)
    subject.keys += page.evaluate("keyTimes")
    page.evaluate("void (window.reply = framesOfAReply())")
    page.keyboard.press("ControlOrMeta+Enter")
    page.locator("main .icon-stop").wait_for()
    subject.frames += [later - earlier for earlier, later in itertools.pairwise(page.evaluate("reply"))]


def measure(browser: Browser, origin: str, subject: Subject, rounds: int) -> None:
    for number in range(rounds):
        story = f"{subject.kind}-{len(subject.texts)}-{number}"
        _store(f"{origin}/app/stories/{story}", subject)
        with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
            context.add_init_script(PROBES)
            page = context.new_page()
            page.goto(f"{origin}/#/story/{story}")
            page.get_by_role("textbox").last.wait_for()
            _use(page, subject)
        reply = _call("GET", f"{origin}/app/stories/{story}")["nodes"][-1]
        if reply.get("status") != "length":
            raise BenchError(f"the reply did not run to its length: {reply.get('error') or reply.get('status')}")


def _column(subject: Subject) -> dict[str, str]:
    def slow(times: Sequence[float]) -> float:
        return quantiles(times, n=20)[-1]

    return {
        "The app's files, compressed": f"{subject.loaded_bytes / 1000:.0f} KB",
        "Opening, with an empty browser cache: median": f"**{median(subject.openings):.0f} ms**",
        "From a key to its paint: median": f"**{median(subject.keys):.0f} ms**",
        "From a key to its paint: 95th percentile": f"{slow(subject.keys):.0f} ms",
        "Between frames during a reply: 95th percentile": f"**{slow(subject.frames):.0f} ms**",
        "Between frames during a reply: longest": f"{max(subject.frames):.0f} ms",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="With any option, the docs are left alone.")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--rounds", type=int, default=ROUNDS, choices=range(1, 101), metavar="N")
    options = parser.parse_args()
    if not (program := chromium.find()):
        raise BenchError(chromium.MISSING)
    model, measured = resolve(options.model), subjects()
    with (
        tempfile.TemporaryDirectory() as folder,
        launch(KCPP.command, model.path, 1, Path(folder)) as server,
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=chromium.FLAGS) as browser,
    ):
        setting = f"Chromium {browser.version} with no GPU, on {machine.cpu_name()}; {model.name} on 1 thread"
        try:
            for subject in measured:
                measure(browser, f"http://127.0.0.1:{server.port}", subject, options.rounds)
        except Error as error:
            raise BenchError(error.message) from None
    columns = list(map(_column, measured))
    rows = ([name, *(column[name] for column in columns)] for name in columns[0])
    block = f"{setting}; rounds: {options.rounds}.\n\n{table(['', *(each.name for each in measured)], rows)}"
    print(block)
    if options == parser.parse_args([]):
        write_section(PAGE, "app", block)


if __name__ == "__main__":
    run_main(main)
