"""Has the model write replies, whether or not anyone still watches."""

import asyncio
import contextlib
from collections.abc import Sequence

from aiohttp import web

from kcpp._errors import EngineError, KcppError, RequestError
from kcpp.engine.remote import Generation
from kcpp.engine.values import Chat, Finished, Reading, Request, Text
from kcpp.server.errors import Failure
from kcpp.server.jobs import Job
from kcpp.server.state import Served, ServerState
from kcpp.server.stories._hub import Hub
from kcpp.server.stories._prompting import notes_on, prepare
from kcpp.server.stories._reply import Reply
from kcpp.stories import stories
from kcpp.stories.database import Database
from kcpp.stories.prompt.assembly import material_at
from kcpp.stories.records import Node

_MOST_STORIES_REMEMBERED = 32
_CANNOT_FILL_IN = "This model cannot fill in the middle. Turn off “Show what follows the marker” in the Context tab"


def _ends_in_a_blank_line(prompt: object) -> bool:
    if isinstance(prompt, Chat) and prompt.messages and prompt.messages[-1]["role"] == "assistant":
        prompt = prompt.messages[-1]["content"]
    return isinstance(prompt, str) and prompt.endswith("\n\n")


class Writing:
    """Siblings that grow from one reading of their prompt."""

    def __init__(self, state: ServerState, database: Database, hub: Hub, story_id: str, begun: Sequence[Node]) -> None:
        self._state, self._database, self._hub, self._story_id = state, database, hub, story_id
        self._control_tokens: set[int] = set()
        self._checked_tokens: set[int] = set()
        self._start = begun[0]
        self._has_reached_the_model = False
        self.replies = [Reply(story_id, node, self._control_tokens) for node in begun]

    async def run(self, address: str | None) -> None:
        """Ends every reply, whatever happens."""
        work = asyncio.create_task(self._borrow_and_write(address))
        watch = asyncio.create_task(self._give_up_when_stopped(work))
        try:
            await work
        except (KcppError, web.HTTPError) as error:
            for reply in self.replies:
                reply.end("error", Failure.of(error).message)
        finally:
            watch.cancel()
            for reply in self.replies:
                reply.break_off()

    async def _give_up_when_stopped(self, work: asyncio.Task[None]) -> None:
        """A reply may still be waiting for a model to load."""
        for reply in self.replies:
            await reply.stop_asked.wait()
        if not self._has_reached_the_model:
            work.cancel()

    async def _borrow_and_write(self, address: str | None) -> None:
        state = self._state
        with state.jobs.track(f"story {self._story_id}", address) as job, state.place_in_the_queue(address):
            async with state.keeper.hold() as served:
                await self._write(served, job)

    async def _write(self, served: Served, job: Job) -> None:
        material = await self._database.read(material_at, self._story_id, self._start.parent)
        prepared = await prepare(served, self._database, material, self._start, len(self.replies))
        prepared.check_length()
        if prepared.assembled.cut != material.cut:
            await self._database.write(stories.remember_cut, self._story_id, prepared.assembled.cut)
        last_read = notes_on(served).last_read
        last_read.pop(self._story_id, None)
        last_read[self._story_id] = tokens = prepared.assembled.tokens
        if len(last_read) > _MOST_STORIES_REMEMBERED:
            del last_read[next(iter(last_read))]

        async def follow(reply: Reply, request: Request) -> None:
            reply.follows_a_blank_line = _ends_in_a_blank_line(request.prompt)
            try:
                async with served.model.generate(request) as generation:
                    stopping = asyncio.create_task(reply.stop_asked.wait())
                    stopping.add_done_callback(lambda _: generation.cancel())
                    try:
                        await self._take_events(served, reply, generation, job)
                    finally:
                        stopping.cancel()
            except KcppError as error:
                cannot_fill_in = isinstance(error, RequestError) and error.field == "suffix"
                reply.end("error", _CANNOT_FILL_IN if cannot_fill_in else str(error))

        self._has_reached_the_model = True
        await asyncio.gather(*map(follow, self.replies, prepared.request.replies()))
        tokens += await served.model.tokenize(self.replies[0].node.text[len(self._start.text) :])

    async def _take_events(self, served: Served, reply: Reply, generation: Generation, job: Job) -> None:
        async for _, event in generation:
            job.has_begun = True
            if isinstance(event, Reading):
                usage = event.usage
                counts = {name: getattr(usage, name) for name in ("prompt_tokens", "reused_tokens", "read_tokens")}
                reply.progress = {"type": "reading", "node": reply.node.id, "seconds": usage.prompt_seconds} | counts
                self._hub.tell(reply.progress, self._story_id)
            elif isinstance(event, Text):
                await self._find_control_tokens(served, event)
                self._hub.tell(reply.add(event), self._story_id)
            elif isinstance(event, Finished):
                reply.finish(event, served.name)

    async def _find_control_tokens(self, served: Served, event: Text) -> None:
        """A score spells one by its name, such as `<|im_end|>`, though it would add nothing to the text."""
        for other in (other for score in event.scores for other in score.alternatives):
            if len(other.spelling) > 2 and other.spelling[0] in b"<[" and other.token not in self._checked_tokens:
                with contextlib.suppress(EngineError):
                    if not await served.model.detokenize([other.token]):
                        self._control_tokens.add(other.token)
                self._checked_tokens.add(other.token)
