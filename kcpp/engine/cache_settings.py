"""What is reused between requests, and where it is kept."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, field_validator

from kcpp._paths import cache_folder
from kcpp._settings import Flag, Settings
from kcpp.engine.placement_settings import MOST_MEBIBYTES

_USUAL_SLOTS = 5


class CacheSettings(Settings):
    exact_cache: Annotated[bool, Flag("--noshift --no-context-shift --exactcache", "cache")] = False
    """Reuse only what a cold read would compute: never shift or splice."""
    no_cache: Annotated[bool, Flag("--nofastforward", "cache")] = False
    """Reuse nothing: read every prompt from its start."""
    smart_context: Annotated[bool, Flag("--smartcontext", "cache")] = False
    """Where text cannot be shifted, drop half of a nearly full prompt at once, so that the next turns are quick."""
    no_cache_refresh: Annotated[bool, Flag("--nocacherefresh", "cache")] = False
    """Do not spend idle time on reading shifted and spliced text again."""
    checkpoints: Annotated[int, Flag("--checkpoints --ctx-checkpoints", "cache")] = Field(8, ge=0, le=256)
    """Points to go back to in each conversation, for sliding-window, recurrent and hybrid models. Default: 8."""
    checkpoint_interval: Annotated[int, Flag("--checkpointinterval", "cache")] = Field(128, ge=1, le=1 << 24)
    """Tokens between the newest of them; older ones lie further apart. Default: 128."""
    state_slots: Annotated[int, Flag("--smartcache", "cache", bare="1")] = Field(_USUAL_SLOTS, ge=0, le=256)
    """Slots for numbered saved states, if more than 1. Default: 5. Conversations are kept with or without this flag."""
    cache_ram: Annotated[int, Flag("--cacheram --cache-ram", "cache", "MIB")] = Field(-1, ge=-1, le=MOST_MEBIBYTES)
    """RAM for checkpoints and conversations outside the pool. Default: half of what is spare, up to 16 GiB."""
    no_disk_cache: Annotated[bool, Flag("--nodiskcache", "cache", lasting=True)] = False
    """Neither write conversations to disk nor read them from it."""
    cache_dir: Annotated[str, Flag("--cachedir", "cache", "FOLDER", lasting=True)] = ""
    """Where the disk cache is. Default: in the user's cache folder."""
    cache_disk: Annotated[int, Flag("--cachedisk", "cache", "MIB", lasting=True)] = Field(-1, ge=-1, le=MOST_MEBIBYTES)
    """The size of the disk cache, for all models together. Default: a tenth of the free space, up to 32 GiB."""
    cache_writes: Annotated[int, Flag("--cachewrites", "cache", "MIB", lasting=True)] = Field(
        -1, ge=-1, le=MOST_MEBIBYTES
    )
    """The most to write to the disk cache in an hour. Default: 16 GiB."""

    @field_validator("state_slots", mode="before")
    @classmethod
    def _on_and_off_are_the_usual_number(cls, slots: Any) -> Any:
        return _USUAL_SLOTS if slots in (0, 1, "0", "1") else slots

    @property
    def disk_cache_folder(self) -> Path:
        return Path(self.cache_dir).expanduser().absolute() if self.cache_dir else cache_folder() / "conversations"
