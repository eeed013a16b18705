"""What the command line adds to every request."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from kcpp.engine.bans import Ban
from kcpp.engine.generation_settings import GenerationSettings
from kcpp.engine.values import Prompt, Request

_DEBUG_SCORES = {"top_logprobs": 5, "post_sampling_probs": True, "echo": False}


@dataclass(frozen=True)
class RequestDefaults:
    settings: GenerationSettings = field(default_factory=GenerationSettings)
    bans: Sequence[str | Ban] = ()
    shows_candidates: bool = False

    def request(self, prompt: Prompt, settings: GenerationSettings, grammar_prefix: str = "") -> Request:
        if self.shows_candidates and not settings.wants_scores:
            settings = settings.model_copy(update=_DEBUG_SCORES)
        return Request(prompt, settings, standing_bans=self.bans, grammar_prefix=grammar_prefix)
