"""Other servers' fields that are more than another name for a setting of ours."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field

from kcpp._settings import INT32_MAX, Settings
from kcpp.engine.generation_settings import GenerationSettings


class BorrowedFields(Settings):
    add_bos_token: bool = True
    """If false, a plain prompt gets no BOS. In a chat, the template decides."""
    skip_special_tokens: bool | None = None
    """The opposite of `render_special`."""
    singleline: bool = False
    """The reply also ends at its first line end."""
    repeat_last_n: int | None = Field(None, ge=-1, le=INT32_MAX)
    """`rep_pen_range`, where -1 is the whole context and 0 turns the penalties off."""
    dynatemp_low: float = Field(0.0, ge=0, le=1000)
    """With a higher `dynatemp_high`, the two ends of the dynamic temperature."""
    dynatemp_high: float = Field(0.0, ge=0, le=1000)
    """The pair sets `temperature` and `dynatemp_range`, unless the request has the latter."""
    dynamic_temperature: bool = True
    """If false, the pair has no effect."""

    def as_settings(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """What these mean, where the request does not say it in our own fields."""

        def lacks(name: str) -> bool:
            return given.keys().isdisjoint(GenerationSettings.spellings(name))

        settings: dict[str, Any] = {}
        if self.skip_special_tokens is not None and lacks("render_special"):
            settings["render_special"] = not self.skip_special_tokens
        if self.repeat_last_n is not None and lacks("rep_pen_range"):
            settings["rep_pen_range"] = INT32_MAX if self.repeat_last_n < 0 else self.repeat_last_n
            if self.repeat_last_n == 0:
                settings |= dict.fromkeys(GenerationSettings.spellings("rep_pen"), 1.0)
                settings |= {"presence_penalty": 0.0, "frequency_penalty": 0.0}
        if self.dynamic_temperature and self.dynatemp_high > self.dynatemp_low and lacks("dynatemp_range"):
            reach = (self.dynatemp_high - self.dynatemp_low) / 2
            settings |= {"temperature": self.dynatemp_low + reach, "dynatemp_range": reach}
        return settings
