"""The settings of a request. A field that expose.h has too bears the same name there."""

import contextlib
import json
import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PlainValidator, ValidationInfo, field_validator

from kcpp._bounded import load_json
from kcpp._settings import INT32_MAX, Aliases, Settings
from kcpp.engine.adapters import AdapterSettings
from kcpp.engine.bans import Ban, ban_entries

TokenId = Annotated[int, Field(ge=0, le=INT32_MAX)]
ReasoningEffort = Literal["", "none", "minimal", "low", "medium", "high", "xhigh", "max", "auto"]
_MOST_STOP_CHARACTERS = 250_000  # each reply keeps a copy, and searches it at each token
_EFFORT_SHARES = {"none": 0.0, "minimal": 0.1, "low": 0.25, "medium": 0.5}


def _as_list(value: Any) -> Any:
    """A string is the JSON list that it holds, or else one entry; never its letters."""
    if not isinstance(value, str):
        return value
    with contextlib.suppress(ValueError):
        if isinstance(items := load_json(value), list) and all(isinstance(item, str | dict) for item in items):
            return items
    return [value] if value else []


def _as_bans(value: Any) -> list[str | Ban]:
    if not isinstance(items := _as_list(value), list | tuple):
        raise ValueError("should be a list of phrases")
    return ban_entries(list(items))


class ReplySettings(Settings):
    max_length: Annotated[
        int, Aliases("max_tokens", "max_completion_tokens", "max_new_tokens", "n_predict", "num_predict")
    ] = Field(1024, ge=0, le=INT32_MAX)
    """The most tokens to write. At a full context, older text makes way."""
    min_tokens: int = Field(0, ge=0, le=INT32_MAX)
    """No end token is drawn before this many. A stop string still ends the reply."""
    n: int = Field(1, ge=1, le=64)
    """How many replies to write from one reading of the prompt. Their seeds count up from `sampler_seed`."""
    stop_sequence: Annotated[list[str], Aliases("stop", "stopping_strings")] = Field([], max_length=4096)
    """The reply ends at the first of these strings."""
    trim_stop: bool = True
    """Leave the stop string out of the reply."""
    ban_eos_token: Annotated[bool, Aliases("use_default_badwordsids", "ignore_eos")] = False
    """Never draw an end token."""
    bypass_eos: bool = False
    """An end token may be drawn, and does not end the reply. Cancels `ban_eos_token`; has no effect under a grammar."""
    render_special: bool = False
    """Control tokens appear in the reply, by name."""
    sampler_seed: Annotated[int, Aliases("seed")] = Field(-1, ge=-1, lt=1 << 63)
    """Seeds the draws. -1 picks a seed at random."""

    @field_validator("stop_sequence", mode="before")
    @classmethod
    def _one_string_is_a_list(cls, stops: Any) -> Any:
        return [stops] if isinstance(stops, str) else stops

    @field_validator("stop_sequence")
    @classmethod
    def _is_short_enough(cls, stops: list[str]) -> list[str]:
        if sum(map(len, stops)) > _MOST_STOP_CHARACTERS:
            raise ValueError(f"should have at most {_MOST_STOP_CHARACTERS:,} characters in all")
        return stops


class PromptSettings(Settings):
    memory: str = ""
    """Text that goes before the prompt, and stays when the prompt is trimmed."""
    max_context_length: Annotated[int, Aliases("truncation_length", "num_ctx")] = Field(0, ge=0, le=INT32_MAX)
    """A smaller context for this request, of at least 16 tokens. 0 is the server's."""
    context_overflow: Literal["auto", "trim", "error"] = "auto"
    """What a prompt that is too long gets. `auto` is an error for a chat with tools, and trims any other."""
    cache_prompt: bool = True
    """If false, nothing is reused or drafted, and the pool is emptied first unless another request is running."""
    exact_cache: bool = False
    """Reuse only what a cold read would compute: no shifted or spliced text."""
    cache_key: Annotated[str, Aliases("prompt_cache_key", "user")] = Field("", coerce_numbers_to_str=True)
    """Shifted and spliced text is reused only among requests that have the same key and address."""
    n_keep: int = Field(0, ge=-1, le=INT32_MAX)
    """First tokens of a plain prompt that stay when the context is full, up to 3/4 of it. -1 is that many."""
    prediction: str = ""
    """Text that the reply may resemble, to draft from. It changes only the speed. OpenAI's object is read too."""
    suffix: str = ""
    """The text that follows the reply, for a model that was trained to fill in the middle."""
    suffix_first: bool = False
    """Put the suffix before the prefix, as some such models were trained."""

    @field_validator("prediction", mode="before")
    @classmethod
    def _takes_openais_object(cls, prediction: Any) -> Any:
        content = prediction.get("content") if isinstance(prediction, dict) else prediction
        if isinstance(content, list) and all(isinstance(part, dict) and "text" in part for part in content):
            return "".join(str(part["text"]) for part in content)
        return content


class SamplerSettings(Settings):
    temperature: float = Field(0.75, ge=0, le=1000)
    """Higher is more varied. 0 always takes the likeliest token."""
    min_p: float = Field(0.0, ge=0, le=1)
    """Drops tokens that are less than this share as likely as the best. 0 is off."""
    top_p: float = Field(0.92, ge=0, le=1)
    """Keeps the likeliest tokens until their probabilities add up to this. 1 is off."""
    top_k: int = Field(100, ge=-1, le=INT32_MAX)
    """Keeps this many of the likeliest tokens. Below 1 is off."""
    top_a: float = Field(0.0, ge=0, le=1)
    """Drops tokens below this times the square of the best one's probability. 0 is off."""
    tfs: Annotated[float, Aliases("tfs_z")] = Field(1.0, ge=0, le=1)
    """Tail-free: cuts where the sorted probabilities flatten out. Lower cuts sooner; 1 is off."""
    typical: Annotated[float, Aliases("typical_p")] = Field(1.0, ge=0, le=1)
    """Keeps the tokens of most ordinary surprise, until their probabilities pass this. 1 is off."""
    nsigma: Annotated[float, Aliases("top_n_sigma")] = Field(0.0, ge=-1, le=100)
    """Drops tokens more than this many standard deviations below the best logit. 0 or less is off."""
    min_keep: int = Field(1, ge=0, le=INT32_MAX)
    """No stage leaves fewer tokens than this."""
    dynatemp_range: float = Field(0.0, ge=0, le=1000)
    """Lets the temperature move this far each way: up when the model is unsure, down when it is sure. 0 is off."""
    dynatemp_exponent: float = Field(1.0, ge=0, le=100)
    """Above 1, the temperature rises only when the model is very unsure."""
    smoothing_factor: float = Field(0.0, ge=0, le=100)
    """Evens out the best tokens and sinks the rest. Higher is tamer; 0 is off."""
    smoothing_curve: float = Field(1.0, ge=0, le=100)
    """Above 1, smoothing sinks the unlikely tokens more steeply."""
    xtc_probability: float = Field(0.0, ge=0, le=1)
    """How often XTC drops every token above `xtc_threshold` but the least likely of them. 0 is off."""
    xtc_threshold: float = Field(0.2, ge=0, le=1)
    """The probability from which XTC counts a token as obvious. Above 0.5 is off."""
    adaptive_target: float = Field(-1.0, ge=-1, le=1)
    """Adaptive-p: favours tokens of about this probability. 0 or less is off."""
    adaptive_decay: float = Field(0.9, ge=0, le=1)
    """How long adaptive-p remembers its earlier draws. Held between 0.01 and 0.99."""
    mirostat: Annotated[int, Aliases("mirostat_mode")] = Field(0, ge=0, le=2)
    """1 or 2 steers the surprise towards `mirostat_tau`, in place of every stage that cuts. 0 is off."""
    mirostat_tau: float = Field(5.0, ge=0, le=100)
    """The surprise to aim for, in bits."""
    mirostat_eta: float = Field(0.1, ge=0, le=100)
    """How quickly mirostat corrects itself."""
    infill_sampler: bool = False
    """For filling in code: merges tokens that start alike, and ends the reply where the model is unsure."""
    sampler_order: list[Annotated[int, Field(ge=0, le=6)]] = Field([6, 0, 1, 3, 4, 2, 5], max_length=7)
    """The stages to run: 0 top-k, 1 top-a, 2 top-p and min-p, 3 tail-free, 4 typical, 5 temperature, 6 penalties."""

    @field_validator("nsigma")
    @classmethod
    def _negative_is_off(cls, nsigma: float) -> float:
        return max(nsigma, 0)

    @field_validator("min_keep")
    @classmethod
    def _one_is_always_kept(cls, min_keep: int) -> int:
        return max(min_keep, 1)


class RepetitionSettings(Settings):
    rep_pen: Annotated[float, Aliases("repetition_penalty", "repeat_penalty")] = Field(1.0, gt=0, le=100)
    """Divides the logit of each recent token. 1 is off. If several of its names are sent, the largest counts."""
    rep_pen_range: Annotated[int, Aliases("repetition_penalty_range")] = Field(320, ge=-1, le=INT32_MAX)
    """How many last tokens count as recent, the prompt included. Below 1 counts as 1."""
    rep_pen_slope: float = Field(1.0, ge=0, le=100)
    """Weakens `rep_pen` in the older half of the range. 0, and 1 or more, are off."""
    presence_penalty: float = Field(0.0, ge=-100, le=100)
    """Subtracted from the logit of each recent token."""
    frequency_penalty: float = Field(0.0, ge=-100, le=100)
    """Subtracted from the logit of a recent token for each time that it stands in the range."""
    dry_multiplier: float = Field(0.0, ge=0, le=100)
    """DRY: the penalty for a token that would extend a repeated run. 0 is off."""
    dry_base: float = Field(1.75, ge=0, le=100)
    """That penalty grows by this factor with each further token of the run."""
    dry_allowed_length: int = Field(2, ge=0, le=INT32_MAX)
    """Runs shorter than this are not penalised."""
    dry_penalty_last_n: int = Field(320, ge=-1, le=INT32_MAX)
    """How many last tokens DRY searches. 0 or less is all of them."""
    dry_sequence_breakers: Annotated[list[str], BeforeValidator(_as_list)] = []  # noqa: RUF012
    """A run ends at any of these texts, so that names and formatting may repeat."""


class SteeringSettings(Settings):
    banned_tokens: Annotated[list[str | Ban], PlainValidator(_as_bans), Aliases("banned_strings")] = []  # noqa: RUF012
    """Phrases that the reply must not hold."""
    ban_cliches: bool = False
    """Also ban the clichés on the list that ships with kcpp."""
    logit_bias: dict[TokenId, Annotated[float, Field(allow_inf_nan=True)]] = {}  # noqa: RUF012
    """Added to the logits of these token ids, within -100 to 100; false bans one. An object, or a list of pairs."""
    custom_token_bans: list[TokenId] = []  # noqa: RUF012
    """Token ids that are never drawn. A list, or a string with commas."""
    negative_prompt: str = ""
    """What the reply should steer away from."""
    guidance_scale: float = Field(1.0, ge=0, le=100)
    """How hard it steers away. 1 is off."""
    reasoning_budget: int = Field(-1, ge=-1, le=INT32_MAX)
    """The most tokens of thinking. 0 closes a thinking block at once; -1 is unlimited."""
    reasoning_effort: ReasoningEffort = ""
    """Sets that budget as a share of `max_length`: none 0, minimal 10%, low 25%, medium 50%, high unlimited."""
    reasoning_budget_message: str = ""
    """Written before a closing tag that the budget forces."""
    reasoning_start: str = ""
    """The tag that opens a thinking block. Empty takes the chat template's, or else `<think>`."""
    reasoning_end: str = ""
    """The tag that closes it."""

    @field_validator("logit_bias", mode="before")
    @classmethod
    def _pairs_or_object(cls, biases: Any) -> Any:
        if isinstance(biases, list) and all(isinstance(pair, list) and len(pair) == 2 for pair in biases):
            biases = {str(token): bias for token, bias in biases}
        if isinstance(biases, dict):
            return {token: -math.inf if bias is False else bias for token, bias in biases.items()}
        return biases

    @field_validator("logit_bias")
    @classmethod
    def _clamp(cls, biases: dict[int, float]) -> dict[int, float]:
        if any(map(math.isnan, biases.values())):
            raise ValueError("should hold numbers")
        return {token: bias if bias == -math.inf else min(max(bias, -100), 100) for token, bias in biases.items()}

    @field_validator("custom_token_bans", mode="before")
    @classmethod
    def _split_at_commas(cls, tokens: Any) -> Any:
        return [token for token in tokens.split(",") if token.strip()] if isinstance(tokens, str) else tokens


class GrammarSettings(Settings):
    grammar: Annotated[str, Aliases("grammar_string")] = ""
    """GBNF, or a JSON Schema as text."""
    json_schema: dict[str, Any] | None = None
    """A JSON Schema. `response_format` sets this too."""
    grammar_root: str = "root"
    """The GBNF rule to start from."""
    grammar_triggers: list[str] = []  # noqa: RUF012
    """Makes the grammar lazy: it applies from the first of these texts that is written, that text included."""
    grammar_retain_state: bool = False
    """Go on where the last reply to the same address left the same grammar."""

    @field_validator("json_schema")
    @classmethod
    def _not_beside_a_grammar(cls, schema: Any, info: ValidationInfo) -> Any:
        if schema is not None and info.data.get("grammar", "").strip():
            raise ValueError("cannot be combined with `grammar`")
        return schema

    @property
    def grammar_text(self) -> str:
        return self.grammar if self.json_schema is None else json.dumps(self.json_schema, ensure_ascii=False)


class ScoreSettings(Settings):
    logprobs: bool = False
    """Report each token's log-probability."""
    top_logprobs: Annotated[int, Aliases("n_probs")] = Field(0, ge=0, le=100)
    """And this many of the likeliest alternatives. Above 0, it turns `logprobs` on."""
    post_sampling_probs: bool = False
    """Report the probabilities that the samplers left, not the model's own."""
    echo: bool = False
    """Start the reply's text with the prompt, and with `logprobs` score the prompt too."""

    @property
    def wants_scores(self) -> bool:
        return self.logprobs or self.top_logprobs > 0


GROUPS = (
    ReplySettings,
    PromptSettings,
    SamplerSettings,
    RepetitionSettings,
    SteeringSettings,
    GrammarSettings,
    ScoreSettings,
    AdapterSettings,
)


class GenerationSettings(
    ReplySettings,
    PromptSettings,
    SamplerSettings,
    RepetitionSettings,
    SteeringSettings,
    GrammarSettings,
    ScoreSettings,
    AdapterSettings,
):
    @property
    def thinking_tokens(self) -> int:
        if self.reasoning_budget < 0 and self.reasoning_effort in _EFFORT_SHARES:
            return int(_EFFORT_SHARES[self.reasoning_effort] * self.max_length)
        return self.reasoning_budget

    @field_validator("*", mode="before")
    @classmethod
    def _whole_number(cls, value: Any, info: ValidationInfo) -> Any:
        """As in KoboldCpp, since its clients' sliders send 40.5 and their switches "true"."""
        if cls.model_fields[info.field_name or ""].annotation is not int or not isinstance(value, str | float):
            return value
        with contextlib.suppress(ValueError, OverflowError):
            if isinstance(value, float) or "." in value:
                return int(float(value))
            return ("false", "true").index(value.lower())
        return value

    @classmethod
    def _choose_spelling(cls, name: str, present: list[str], given: Mapping[str, Any]) -> str:
        # Clients that serve many backends send every name, and leave some at a value that means "off".
        if name == "rep_pen":
            with contextlib.suppress(TypeError, ValueError, OverflowError):
                return max(present, key=lambda spelling: float(given[spelling]))
        off: tuple[object, ...] = {"sampler_seed": (-1,), "mirostat": (0,)}.get(name, ([], ""))
        return next((spelling for spelling in present if given[spelling] not in off), present[0])
