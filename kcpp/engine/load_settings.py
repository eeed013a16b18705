"""The settings of a model, under the names that they have in expose.h."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from kcpp._settings import INT32_MAX, Flag
from kcpp.engine.cache_settings import CacheSettings

MOST_TOKENS = 1 << 24


class LoadSettings(CacheSettings):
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
    threads: Annotated[int, Flag("--threads -t", "hardware")] = Field(0, le=512)
    """CPU threads. Default: one for each physical core."""
    gpu_layers: Annotated[int, Flag("--gpulayers --gpu-layers --n-gpu-layers -ngl", "hardware", bare="1")] = Field(
        -1, ge=-1, le=INT32_MAX
    )
    """Layers to put on a GPU. Default: -1, as many as fit."""
    kernels: Annotated[Literal["auto", "avx2", "stock"], Flag("--kernels", "hardware", "KIND")] = "auto"
    """What computes on the CPU: auto (kcpp's own kernels), avx2 (those, without AVX-512) or stock (llama.cpp's)."""

    @field_validator("threads")
    @classmethod
    def _below_one_is_automatic(cls, threads: int) -> int:
        return max(threads, 0)
