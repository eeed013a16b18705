"""A model with the flags that it was loaded under, and where the server gets one."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from kcpp._settings import Flags
from kcpp.engine.defaults import RequestDefaults
from kcpp.engine.load_settings import LoadSettings
from kcpp.engine.remote import RemoteModel
from kcpp.engine.values import ModelInfo
from kcpp.server.adapter_list import AdapterList
from kcpp.server.admin_folder import Choice


@dataclass(frozen=True)
class Served:
    model: RemoteModel
    name: str
    defaults: RequestDefaults
    flags: Flags
    adapters: AdapterList

    @property
    def info(self) -> ModelInfo:
        return self.model.info

    @property
    def model_id(self) -> str:
        """KoboldCpp's form of the name, which clients match their instruct presets against."""
        return "koboldcpp/" + "".join(letter for letter in self.name if letter.isalnum() or letter in ".-_")


@dataclass(frozen=True)
class Plan:
    """All that it takes to load a model, already read and checked, so that it can be loaded again unchanged."""

    path: Path
    name: str
    defaults: RequestDefaults
    flags: Flags
    adapters: AdapterList
    projector: Path | None = None
    draft_model: Path | None = None

    @property
    def load_settings(self) -> LoadSettings:
        """With the files that were found, in place of what the flags named."""
        settings = self.flags[LoadSettings].with_projector(self.projector)
        return settings.model_copy(update={"draft_model": str(self.draft_model or "")})


class Loader(Protocol):
    """Each call raises a KcppError that names the cause."""

    async def prepare(self, choice: Choice) -> Plan | None:
        """Reads the config, and fetches its model. None for a choice that has no model."""

    async def open(self, plan: Plan) -> Served: ...
