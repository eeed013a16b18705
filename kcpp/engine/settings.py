"""The settings of a model and of a request. A field that expose.h has too bears the same name there."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field, field_validator

from kcpp._settings import Aliases, Flag, Settings

MOST_TOKENS = 1 << 24
INT32_MAX = (1 << 31) - 1


class LoadSettings(Settings):
    context_size: Annotated[int, Flag("--contextsize --ctx-size -c", "model")] = Field(0, ge=0, le=MOST_TOKENS)
    """Tokens in one conversation. Default: 8192, or what the model was trained on if that is less."""
    pool_size: Annotated[int, Flag("--poolsize", "model")] = Field(0, ge=0, le=MOST_TOKENS)
    """Tokens in all conversations together. Default: one context, and up to four where memory is plentiful."""
    parallel_requests: Annotated[int, Flag("--parallelrequests", "model")] = Field(0, ge=0, le=64)
    """Requests that generate at once; the rest wait. Default: up to 8, as memory allows."""
    no_bos_token: Annotated[bool, Flag("--nobostoken", "model")] = False
    """Never put the BOS token before a prompt."""
    threads: Annotated[int, Flag("--threads -t", "hardware")] = Field(0, ge=-1, le=512)
    """CPU threads. Default: one for each physical core."""
    gpu_layers: Annotated[int, Flag("--gpulayers --gpu-layers --n-gpu-layers -ngl", "hardware")] = Field(
        -1, ge=-1, le=INT32_MAX
    )
    """Layers to put on a GPU. Default: -1, as many as fit."""

    @field_validator("threads")
    @classmethod
    def _minus_one_is_automatic(cls, threads: int) -> int:
        return max(threads, 0)


class GenerationSettings(Settings):
    max_length: Annotated[int, Aliases("max_tokens", "max_completion_tokens")] = Field(1024, ge=1, le=INT32_MAX)
    """The most tokens to write. The reply also ends when the context is full."""
    max_context_length: int = Field(0, ge=0, le=INT32_MAX)
    """A smaller context for this request. 0 is the server's."""
    memory: str = ""
    """Text that goes before the prompt, and stays when the prompt is trimmed."""
    stop_sequence: Annotated[list[str], Aliases("stop")] = Field([], max_length=4096)
    """The reply ends at the first of these strings."""
    trim_stop: bool = True
    """Leave the stop string out of the reply."""
    sampler_seed: Annotated[int, Aliases("seed")] = Field(-1, ge=-1, lt=1 << 64)
    """Seeds the draws. -1 picks a seed at random."""
    ban_eos_token: Annotated[bool, Aliases("use_default_badwordsids", "ignore_eos")] = False
    """Never draw a token that ends the reply."""
    rep_pen: Annotated[float, Aliases("repetition_penalty", "repeat_penalty")] = Field(1.0, gt=0, le=100)
    """Divides the logit of each recent token. 1 is off. If several of its names are sent, the largest counts."""
    rep_pen_range: int = Field(320, ge=-1, le=INT32_MAX)
    """How many last tokens count as recent, the prompt included. Below 1 counts as 1."""
    rep_pen_slope: float = Field(1.0, ge=0, le=100)
    """Weakens `rep_pen` in the older half of the range. 0, and 1 or more, are off."""
    presence_penalty: float = Field(0.0, ge=-100, le=100)
    """Subtracted from the logit of each recent token."""
    frequency_penalty: float = Field(0.0, ge=-100, le=100)
    """Subtracted from the logit of a recent token for each time that it stands in the range."""
    top_k: int = Field(100, ge=-1, le=INT32_MAX)
    """Keep this many of the likeliest tokens. Below 1 is off."""
    top_p: float = Field(0.92, ge=0, le=1)
    """Keep the likeliest tokens until their probabilities add up to this. 1 is off."""
    min_p: float = Field(0.0, ge=0, le=1)
    """Drop tokens that are less than this share as likely as the best. 0 is off."""
    temperature: float = Field(0.75, ge=0, le=1000)
    """Higher is more varied. 0 always takes the likeliest token."""

    @field_validator("stop_sequence", mode="before")
    @classmethod
    def _one_string_is_a_list(cls, stops: Any) -> Any:
        return [stops] if isinstance(stops, str) else stops

    @classmethod
    def _choose_spelling(cls, name: str, present: list[str], given: Mapping[str, Any]) -> str:
        # Clients that serve many backends send every name, and leave some at a value that means "off".
        if name == "rep_pen" and all(isinstance(given[spelling], int | float) for spelling in present):
            return max(present, key=given.__getitem__)
        if name == "stop_sequence":
            return next((spelling for spelling in present if given[spelling] != []), present[0])
        return present[0]
