"""What the routes share, and how one gets the model."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from kcpp._settings import Flags
from kcpp.server.admin_folder import SUFFIXES, AdminFolder, Choice
from kcpp.server.admission import Admission
from kcpp.server.embedders import Embedders
from kcpp.server.grammar_history import GrammarHistory
from kcpp.server.jobs import Jobs
from kcpp.server.keeper import Keeper
from kcpp.server.served import Loader, Served
from kcpp.server.settings import AccessSettings, AdminSettings, ServerSettings
from kcpp.server.tally import Tally

__all__ = ["STATE", "Served", "ServerState", "give_model_back", "release_model", "use_model"]


class ServerState:
    def __init__(
        self, flags: Flags, loader: Loader, tally: Tally, note: Callable[[str], None], embedders: Embedders
    ) -> None:
        """`flags` are those of the launch. `note` tells whoever watches the console."""
        self.flags, self.tally, self.note = flags, tally, note
        self.keeper = Keeper(loader, flags[AdminSettings].unload_timeout, note)
        self.embedders = embedders
        if embedders.by_name:
            self.keeper.absence = (
                "The models here are only for embeddings and reranking. For text, start kcpp with --model"
            )
        self.admin_folder = AdminFolder(flags[AdminSettings].folder)
        self.admission = Admission(flags[ServerSettings])
        self.grammars = GrammarHistory()
        self.jobs = Jobs()
        self.started = int(time.time())
        self.asked_to_stop = asyncio.Event()

    @property
    def current(self) -> Served | None:
        """For its facts only: its model may be unloaded just now. `use_model` gives one that can be called."""
        return self.keeper.current

    @property
    def is_loaded(self) -> bool:
        return self.keeper.is_loaded

    @property
    def model_id(self) -> str:
        return self.current.model_id if self.current else "inactive"

    def place_in_the_queue(self, address: str | None) -> contextlib.AbstractContextManager[None]:
        return self.admission.place(address, self.current.info.parallel_requests if self.current else 1)

    async def model_ids(self) -> list[str]:
        routed = await asyncio.to_thread(self.admin_folder.names) if self.flags[AdminSettings].router_mode else []
        present = [self.model_id] if self.current or not self.embedders.by_name else []
        return [*present, *self.embedders.by_name, *routed]

    def features(self) -> dict[str, bool | int]:
        access, admin = self.flags[AccessSettings], self.flags[AdminSettings]
        level = 0 if not admin.is_on else 2 if access.admin_password or access.password else 1
        return {"protected": bool(access.password), "admin": level, "router": admin.router_mode} | {
            "embeddings": self.embedders.embedding is not None
        }


STATE = web.AppKey("state", ServerState)


@dataclass
class _Use:
    until_the_end: contextlib.AsyncExitStack = field(default_factory=contextlib.AsyncExitStack)
    holding: contextlib.AsyncExitStack = field(default_factory=contextlib.AsyncExitStack)
    served: Served | None = None
    is_queued: bool = False


_USE = web.RequestKey("use", _Use)


async def use_model(request: web.Request, body: Mapping[str, Any] | None = None, queued: bool = False) -> Served:
    """The model, which then stays loaded until the handler returns. This may wait for a swap or a load.

    In router mode, the `model` of `body` chooses it. `queued` is for work that takes a place in the batch, and counts
    against --multiuser and --ratelimit.
    """
    state, use = request.app[STATE], request[_USE]
    choice = await _routed(state, (body or {}).get("model"))
    if queued and not use.is_queued:
        use.until_the_end.enter_context(state.place_in_the_queue(request.remote))
        use.is_queued = True
    if not use.served:
        seconds = state.flags[AdminSettings].request_timeout
        try:
            async with asyncio.timeout(seconds or None):
                use.served = await use.holding.enter_async_context(state.keeper.hold(choice))
        except TimeoutError:
            raise web.HTTPGatewayTimeout(text=f"The model was not ready within {seconds} s (--reqtimeout)") from None
    return use.served


async def give_model_back(request: web.Request) -> None:
    """For a handler that is done with the model, though its client may be slow to take the answer."""
    use = request[_USE]
    use.served = None
    await use.holding.aclose()


async def _routed(state: ServerState, name: object) -> Choice | None:
    if not state.flags[AdminSettings].router_mode or not isinstance(name, str):
        return None
    # Ollama's clients add a tag.
    name = name.removesuffix(":latest")
    choice = state.keeper.choices_by_id.get(name) or await asyncio.to_thread(state.admin_folder.find, name)
    # Many clients must send some name, and mean the present model by it. One that names a file does not.
    if not choice and name.lower().endswith(SUFFIXES):
        raise web.HTTPNotFound(text=f"There is no model {name!r}. /v1/models lists the names")
    return choice


@web.middleware
async def release_model(request: web.Request, handler: Handler) -> web.StreamResponse:
    use = request[_USE] = _Use()
    try:
        return await handler(request)
    finally:
        await give_model_back(request)
        await use.until_the_end.aclose()
