"""The modes that generate in the terminal: --prompt and --cli."""

import asyncio
import contextlib
import sys

from kcpp._errors import EngineError, RequestError
from kcpp.engine.values import Chat, FinishReason, Prompt
from kcpp.server.instruct import formatted
from kcpp.server.served import Served


async def _print_reply(served: Served, prompt: Prompt, pieces: list[str]) -> None:
    """`pieces` receives the text, so that the caller has it even after Ctrl+C."""

    def show(text: str) -> None:
        pieces.append(text)
        print(text, end="", flush=True)

    request = served.defaults.request(*await formatted(served, {}, prompt, served.defaults.settings))
    try:
        async with served.model.generate(request) as generation:
            finished = await generation.first_reply(show)
    finally:
        print(flush=True)
    if finished.reason in (FinishReason.ERROR, FinishReason.CONFLICT):
        raise EngineError(f"The reply failed: {finished.detail}")


async def continue_prompt(served: Served, prompt: str) -> None:
    await _print_reply(served, prompt, [])


def chat(runner: asyncio.Runner, served: Served, system: str | None) -> None:
    """Not a coroutine: between replies it blocks on the keyboard, where Ctrl+C has to reach it."""
    if sys.stdin.isatty():
        with contextlib.suppress(ImportError):
            import readline  # noqa: F401  # importing it gives input() editing and history
    print("Ctrl+C stops a reply. /quit or Ctrl+D leaves.")
    messages = [{"role": "system", "content": system}] if system else []
    while True:
        try:
            said = input("\n> ").strip()
        except (EOFError, KeyboardInterrupt):
            print()
            return
        if said in ("/quit", "/exit"):
            return
        if not said:
            continue
        asked = [*messages, {"role": "user", "content": said}]
        pieces: list[str] = []
        try:
            runner.run(_print_reply(served, Chat(asked), pieces))
        except RequestError as error:
            print(error)
            continue
        except KeyboardInterrupt:
            pass
        messages = [*asked, {"role": "assistant", "content": "".join(pieces)}]
