"""What each caller's last grammar produced, for `grammar_retain_state`."""

from kcpp.engine.generation_settings import GenerationSettings

_MOST_CALLERS = 64
_LONGEST_TEXT = 1 << 20  # past it, the grammar starts anew


class GrammarHistory:
    def __init__(self) -> None:
        self._last: dict[str | None, tuple[object, str]] = {}

    def prefix_for(self, address: str | None, settings: GenerationSettings) -> str:
        grammar, text = self._last.get(address, (None, ""))
        return text if settings.grammar_retain_state and grammar == _identity(settings) else ""

    def note(self, address: str | None, settings: GenerationSettings, text: str) -> None:
        if settings.grammar_text:
            self._last.pop(address, None)
            self._last[address] = (_identity(settings), text if len(text) <= _LONGEST_TEXT else "")
            if len(self._last) > _MOST_CALLERS:
                del self._last[next(iter(self._last))]


def _identity(settings: GenerationSettings) -> object:
    return settings.grammar_text, settings.grammar_root, settings.grammar_triggers
