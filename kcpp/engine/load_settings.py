"""The settings of a model, mostly under the names that they have in expose.h."""

import re
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from kcpp._settings import INT32_MAX, Flag
from kcpp.engine.cache_settings import CacheSettings
from kcpp.engine.compute_settings import ComputeSettings
from kcpp.engine.draft_settings import DraftSettings
from kcpp.engine.media_settings import MediaSettings
from kcpp.engine.placement_settings import PlacementSettings, listed
from kcpp.engine.rope_settings import RopeSettings
from kcpp.engine.weight_settings import WeightSettings

LogLevel = Literal["none", "error", "warning", "info", "debug"]

MOST_TOKENS = 1 << 24
USUAL_RPC_PORT = 5551
_NUMBERED_LOG_LEVELS = {"0": "none", "1": "error", "2": "warning", "3": "info", "4": "info", "5": "debug"}


class LoadSettings(
    MediaSettings, DraftSettings, RopeSettings, WeightSettings, PlacementSettings, ComputeSettings, CacheSettings
):
    context_size: Annotated[int, Flag("--contextsize --ctx-size -c", "model")] = Field(0, ge=0, le=MOST_TOKENS)
    """Tokens in one conversation. Default: 8192, or what the model was trained on if that is less."""
    pool_size: Annotated[int, Flag("--poolsize", "model")] = Field(0, ge=0, le=MOST_TOKENS)
    """Tokens in all conversations together. Default: one context, and up to four where memory is plentiful."""
    parallel_requests: Annotated[int, Flag("--parallelrequests --continuous-batching --contbatch", "model")] = Field(
        0, ge=0, le=64
    )
    """Requests that generate at once; the rest wait. Default: up to 8, as memory allows."""
    no_bos_token: Annotated[bool, Flag("--nobostoken", "model")] = False
    """Never put the BOS token before a prompt."""
    metadata_overrides: Annotated[str, Flag("--overridekv --override-kv", "model", "ENTRIES", joins=True)] = ""
    """Replace the file's metadata: KEY=TYPE:VALUE,... where the type is int, float, bool or str."""
    active_experts: Annotated[int, Flag("--moeexperts", "model")] = Field(-1, ge=-1, le=INT32_MAX)
    """Experts that work on each token. Default: as the file says."""
    vocabulary_only: Annotated[bool, Flag("--vocabonly", "model")] = False
    """Load no weights: serve only the routes that count tokens, tokenize and apply the chat template."""
    rpc_hosts: Annotated[str, Flag("--rpctargets --rpc", "hardware", "HOSTS", joins=True)] = ""
    """Use other machines' devices like GPUs: HOST:PORT,... where each runs --rpcmode host."""
    log_level: Annotated[LogLevel, Flag("--loglevel --verbosity -lv", "output", "LEVEL")] = "none"
    """How much of llama.cpp's log to print: none, error, warning, info or debug."""

    @field_validator("log_level", mode="before")
    @classmethod
    def _takes_llama_cpps_numbers(cls, level: Any) -> Any:
        return _NUMBERED_LOG_LEVELS.get(str(level), level)

    @field_validator("rpc_hosts")
    @classmethod
    def _each_host_has_a_port(cls, text: str) -> str:
        addresses = [host if ":" in host else f"{host}:{USUAL_RPC_PORT}" for host in listed(text)]
        for address in addresses:
            parts = re.fullmatch(r"[\w.-]+:(\d{1,5})", address, re.ASCII)
            if not parts or not 0 < int(parts[1]) < 1 << 16:
                raise ValueError(f"{address} is not HOST:PORT, with a name or an IPv4 address")
        return ",".join(addresses)

    @property
    def metadata_entries(self) -> list[str]:
        """A comma ends an entry only before the next key, since a text may hold one too."""
        entries = re.split(r",\s*(?=[\w.-]+=|$)", self.metadata_overrides.strip())
        return [entry for entry in entries if entry]

    def check(self) -> None:
        self.chosen_load_mode()
        self.chosen_scale_and_base()
