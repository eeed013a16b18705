"""What the routes share, and how one gets the model."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from aiohttp import web

from kcpp._settings import Flags
from kcpp.engine.defaults import RequestDefaults
from kcpp.engine.remote import RemoteModel
from kcpp.engine.values import ModelInfo
from kcpp.server.grammar_history import GrammarHistory
from kcpp.server.jobs import Jobs


@dataclass(frozen=True)
class Served:
    model: RemoteModel
    name: str
    defaults: RequestDefaults
    flags: Flags

    @property
    def info(self) -> ModelInfo:
        return self.model.info

    @property
    def model_id(self) -> str:
        """KoboldCpp's form of the name, which clients match their instruct presets against."""
        return "koboldcpp/" + "".join(letter for letter in self.name if letter.isalnum() or letter in ".-_")


@dataclass(frozen=True)
class ServerState:
    _served: Served
    flags: Flags
    grammars: GrammarHistory = field(default_factory=GrammarHistory)
    jobs: Jobs = field(default_factory=Jobs)
    started: int = field(default_factory=lambda: int(time.time()))

    @property
    def current(self) -> Served | None:
        return self._served

    @property
    def model_id(self) -> str:
        return self._served.model_id

    @property
    def model(self) -> RemoteModel:
        return self._served.model

    @property
    def defaults(self) -> RequestDefaults:
        return self._served.defaults

    def model_ids(self) -> list[str]:
        return [self.model_id]

    def features(self) -> dict[str, bool | int]:
        return {"protected": False, "admin": 0, "router": False}


STATE = web.AppKey("state", ServerState)


async def use_model(request: web.Request, body: Mapping[str, Any] | None = None, queued: bool = False) -> Served:  # noqa: ARG001
    return request.app[STATE]._served
