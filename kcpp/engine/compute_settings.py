"""How a model is computed."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from kcpp._settings import Flag, Settings
from kcpp.engine.placement_settings import MOST_MEBIBYTES

_SMALLEST_BATCH = 16
_LARGEST_BATCH = 1 << 14


class ComputeSettings(Settings):
    threads: Annotated[int, Flag("--threads -t", "hardware")] = Field(0, le=512)
    """CPU threads. Default: one for each physical core."""
    batch_threads: Annotated[
        int, Flag("--blasthreads --batchthreads --threadsbatch --threads-batch -tb", "hardware")
    ] = Field(0, le=512)
    """CPU threads for steps of more than one token, as in a prompt. Default: as --threads."""
    kernels: Annotated[Literal["auto", "avx2", "stock"], Flag("--kernels", "hardware", "KIND")] = "auto"
    """What computes on the CPU: auto (kcpp's own kernels), avx2 (those, without AVX-512) or stock (llama.cpp's)."""
    high_priority: Annotated[bool, Flag("--highpriority", "hardware")] = False
    """Let the model go before other programs, as --priority 2."""
    priority: Annotated[int, Flag("--priority --prio", "hardware")] = Field(0, ge=-1, le=3)
    """The model's claim on the CPU: -1 low, 0 normal, 1 medium, 2 high, 3 real-time."""
    numa: Annotated[Literal["off", "distribute", "isolate", "numactl"], Flag("--numa", "hardware", "MODE")] = "off"
    """With several memory nodes: distribute threads over all, isolate them on one, or follow numactl."""
    no_op_offload: Annotated[bool, Flag("--noopoffload --no-op-offload", "hardware")] = False
    """Never send weights in RAM to a GPU to read a prompt."""
    batch_size: Annotated[int, Flag("--batchsize --blasbatchsize --batch-size -b", "memory")] = Field(
        512, ge=_SMALLEST_BATCH, le=_LARGEST_BATCH
    )
    """Tokens of a prompt that are read in one step. -1 is the smallest, 16. Default: 512."""
    micro_batch_size: Annotated[int | None, Flag("--ubatchsize --ubatch-size -ub", "memory")] = Field(
        None, ge=_SMALLEST_BATCH, le=_LARGEST_BATCH
    )
    """Tokens in one pass through the model, which decides the working memory. Default: as --batchsize."""
    no_flash_attention: Annotated[bool, Flag("--noflashattention --no-flash-attn -nofa", "memory")] = False
    """Compute attention the plain way. --quantkv then quantizes only the K cache."""
    full_window_cache: Annotated[bool, Flag("--noswa --swa-full", "memory")] = False
    """Let sliding-window layers keep every token: more memory, and less to read again after an edit."""
    expert_cache: Annotated[int, Flag("--moecache --moe-cache-mib", "memory", "MIB")] = Field(
        0, ge=0, le=MOST_MEBIBYTES
    )
    """GPU memory for the most used of the experts that are in RAM."""

    @field_validator("threads", "batch_threads")
    @classmethod
    def _below_one_is_automatic(cls, threads: int) -> int:
        return max(threads, 0)

    @field_validator("batch_size", mode="before")
    @classmethod
    def _unbatched_is_the_smallest(cls, size: Any) -> Any:
        return _SMALLEST_BATCH if size in (-1, "-1") else size
