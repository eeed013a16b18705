"""What the routes share."""

import time
from dataclasses import dataclass, field

from aiohttp import web

from kcpp.engine.defaults import RequestDefaults
from kcpp.engine.remote import RemoteModel
from kcpp.server.grammar_history import GrammarHistory
from kcpp.server.jobs import Jobs


@dataclass(frozen=True)
class ServerState:
    model: RemoteModel
    model_name: str
    defaults: RequestDefaults
    grammars: GrammarHistory = field(default_factory=GrammarHistory)
    jobs: Jobs = field(default_factory=Jobs)
    started: int = field(default_factory=lambda: int(time.time()))

    @property
    def model_id(self) -> str:
        """KoboldCpp's form of the name, which clients match their instruct presets against."""
        return "koboldcpp/" + "".join(letter for letter in self.model_name if letter.isalnum() or letter in ".-_")


STATE = web.AppKey("state", ServerState)
