"""What goes into the engine and what comes out: the one request, and the one stream of events."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any, Literal, Self

from kcpp.engine.bans import Ban, cliches
from kcpp.engine.generation_settings import GenerationSettings
from kcpp.engine.hooks import Hooks
from kcpp.engine.memory_use import MemoryEstimate


class MemoryKind(Enum):
    REWINDABLE = 0
    WINDOW = 1
    RECURRENT = 2


@dataclass(frozen=True)
class ModelInfo:
    architecture: str
    quantization: str
    chat_template: str
    devices: str
    memory_kind: MemoryKind
    parameters: int
    weight_bytes: int
    vocabulary_size: int
    trained_context: int
    context_size: int
    pool_size: int
    parallel_requests: int
    threads: int
    layers: int
    gpu_layers: int
    can_shift: bool
    cache_ram_bytes: int
    cache_disk_bytes: int
    template_names: Sequence[str] = ()
    notes: Sequence[str] = ()  # on settings that had no effect, and on what will be slow
    memory: MemoryEstimate = field(default_factory=MemoryEstimate)
    vision: bool = False  # it takes images, which `kcpp.engine.media.inline` puts into a text
    audio: bool = False


@dataclass(frozen=True)
class StateInfo:
    tokens: int
    size: int  # in bytes


@dataclass(frozen=True)
class Chat:
    """Messages and tools are in the form of OpenAI's chat completions."""

    messages: Sequence[Mapping[str, Any]]
    continue_assistant_turn: bool = True
    add_generation_prompt: bool = True
    tools: Sequence[Mapping[str, Any]] = ()
    tool_choice: Literal["auto", "none", "required"] = "auto"
    required_tool: str = ""  # the one tool that must be called
    parallel_tool_calls: bool = True
    separate_reasoning: bool = True  # thinking comes as `Text.reasoning`, without its tags
    template_name: str = ""  # one of `ModelInfo.template_names`
    template_source: str = ""  # Jinja, in place of the model's own
    template_variables: Mapping[str, Any] = field(default_factory=dict)


Prompt = str | Sequence[int] | Chat


@dataclass(frozen=True)
class Request:
    prompt: Prompt
    settings: GenerationSettings = field(default_factory=GenerationSettings)
    stream: bool = True
    standing_bans: Sequence[str | Ban] = ()
    grammar_prefix: str = ""
    explain: bool = False  # scores, if there are any, also say what the samplers and bans did
    hooks: Hooks = field(default_factory=Hooks)  # only for a model in this process
    return_tokens: bool = False  # `Text` carries token ids
    score_from: int = 0  # where a prompt is scored, this many first tokens are not

    @property
    def bans(self) -> list[str | Ban]:
        # The request's own come first, so that an error about an entry gives its place in that list.
        return [*self.settings.banned_tokens, *self.standing_bans, *(cliches() if self.settings.ban_cliches else ())]

    @property
    def refuses_overflow(self) -> bool:
        if self.settings.context_overflow == "auto":
            return isinstance(self.prompt, Chat) and bool(self.prompt.tools)
        return self.settings.context_overflow == "error"

    def replies(self) -> list[Self]:
        """One request for each of the `n` replies, with its seed chosen."""
        seed = self.settings.sampler_seed if self.settings.sampler_seed >= 0 else secrets.randbits(31)
        settings = (self.settings.model_copy(update={"n": 1, "sampler_seed": seed + i}) for i in range(self.settings.n))
        return [replace(self, settings=each) for each in settings]


class FinishReason(Enum):
    END_TOKEN = 1
    STOP_STRING = 2
    LENGTH = 3
    CANCELLED = 4
    ERROR = 5
    CONFLICT = 6
    CRITERION = 7


@dataclass(frozen=True)
class Usage:
    prompt_tokens: int = 0
    trimmed_tokens: int = 0
    reused_tokens: int = 0
    read_tokens: int = 0
    generated_tokens: int = 0
    queue_seconds: float = 0
    prompt_seconds: float = 0
    generation_seconds: float = 0
    trimmed_messages: int = 0
    reasoning_tokens: int = 0
    approximate_tokens: int = 0  # of `reused_tokens`
    drafted_tokens: int = 0
    accepted_drafts: int = 0  # of `drafted_tokens`

    @property
    def reading_speed(self) -> float:
        return self.read_tokens / self.prompt_seconds if self.prompt_seconds else 0

    @property
    def writing_speed(self) -> float:
        """The first token comes with the prompt, so it does not count here."""
        return max(self.generated_tokens - 1, 0) / self.generation_seconds if self.generation_seconds else 0


@dataclass(frozen=True)
class Reading:
    """The request has joined the batch, or more of its prompt has been read."""

    usage: Usage


@dataclass(frozen=True)
class Detour:
    """Text that was written, and taken back because of a ban."""

    ban: str
    discarded: str


@dataclass(frozen=True)
class TokenScore:
    """A prompt's first token has no `logprob`. The fields after `alternatives` need `Request.explain`."""

    token: int
    spelling: bytes
    logprob: float | None
    alternatives: list["TokenScore"] = field(default_factory=list)
    removed_by: str | None = None  # a kcpp_removal's name, such as "top_k"
    final_logprob: float | None = None  # after every stage, if none removed it
    detours: list[Detour] = field(default_factory=list)


@dataclass(frozen=True)
class PromptScores:
    scores: Sequence[TokenScore]


@dataclass(frozen=True)
class ToolCallDelta:
    """A call's first delta has its `id` and whole `name`. The `arguments` of all its deltas join into JSON."""

    index: int
    id: str = ""
    name: str = ""
    arguments: str = ""


@dataclass(frozen=True)
class Text:
    """Only a chat's reply has `reasoning` and `tool_calls`. They come before and after the `text`.

    No ban takes `tokens` back, and together they are the whole reply, with its end token or its stop string's.
    """

    text: str
    scores: Sequence[TokenScore] = ()
    reasoning: str = ""
    tool_calls: Sequence[ToolCallDelta] = ()
    tokens: Sequence[int] = ()


@dataclass(frozen=True)
class Finished:
    """`detail` is the stop string that was met, or the cause of the error. `rewinds` counts them by phrase."""

    reason: FinishReason
    detail: str = ""
    usage: Usage = Usage()
    seed: int = 0
    rewinds: Mapping[str, int] = field(default_factory=dict)
    exception: BaseException | None = None  # that one of the hooks raised


Event = Reading | PromptScores | Text | Finished
