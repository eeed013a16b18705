"""How the weights are brought into memory."""

from typing import Annotated, Literal

from pydantic import Field

from kcpp._errors import RequestError
from kcpp._settings import Flag, Settings
from kcpp.engine.placement_settings import MOST_MEBIBYTES

LoadMode = Literal["auto", "none", "mmap", "mlock", "mmap+mlock", "dio"]


class WeightSettings(Settings):
    use_mmap: Annotated[bool, Flag("--usemmap --mmap", "memory")] = False
    """Map the file in place of reading it. Processes then share it, and it may be larger than RAM."""
    no_mmap: Annotated[bool, Flag("--nommap --no-mmap", "memory")] = False
    """Never map the file."""
    use_mlock: Annotated[bool, Flag("--usemlock --mlock", "memory")] = False
    """Lock the weights in RAM, so that they are never swapped out."""
    load_mode: Annotated[LoadMode, Flag("--loadmode --load-mode -lm", "memory", "MODE")] = "auto"
    """Those three under llama.cpp's names: auto, none, mmap, mlock or mmap+mlock; or dio, for direct I/O."""
    lazy_mode: Annotated[Literal["auto", "on", "off"], Flag("--lazymode --lazy-mode -lzm", "memory", "MODE")] = "auto"
    """Read the huge tables of some models only as they are needed: on, off, or auto (those over 4 GiB)."""
    check_tensors: Annotated[bool, Flag("--checktensors --check-tensors", "memory")] = False
    """Refuse a file whose weights hold a value that is not a number."""
    no_repack: Annotated[bool, Flag("--norepack --no-repack -nr", "memory")] = False
    """Keep the weights in the file's layout, although the CPU is then slower."""
    no_host: Annotated[bool, Flag("--nohost --no-host", "memory")] = False
    """Lay out weights in RAM for the CPU, and not for a GPU to read prompts with."""
    ram_budget: Annotated[int, Flag("--rambudget", "hardware", "MIB")] = Field(0, ge=0, le=MOST_MEBIBYTES)
    """The RAM to plan with. Default: what is free when the model loads."""
    no_memory_check: Annotated[bool, Flag("--nomemorycheck", "memory")] = False
    """Load the model even if it seems too big for memory."""

    def chosen_load_mode(self) -> LoadMode:
        """Raises RequestError if the switches and the mode disagree."""
        if self.use_mmap and self.no_mmap:
            raise RequestError("cannot be combined with --usemmap", "no_mmap")
        maps = self.use_mmap or "mmap" in self.load_mode
        locks = self.use_mlock or "mlock" in self.load_mode
        if (maps and (self.no_mmap or self.load_mode in ("none", "dio"))) or (locks and self.load_mode == "dio"):
            raise RequestError(f"{self.load_mode} contradicts --usemmap, --nommap or --usemlock", "load_mode")
        if maps or locks:
            return "mmap+mlock" if maps and locks else "mmap" if maps else "mlock"
        return "none" if self.no_mmap and self.load_mode == "auto" else self.load_mode
