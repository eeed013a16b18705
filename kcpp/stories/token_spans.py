"""Finds where each scored token lies in a reply's text, as the reply streams."""

import codecs
import contextlib
import math
from collections import deque
from collections.abc import Container, Sequence

from kcpp.engine.values import Text, TokenScore
from kcpp.stories.reading import Json
from kcpp.stories.tree import units

_REPLACEMENT = "\ufffd".encode()


class TokenSpans:
    """Scores also come for thinking, tags, end tokens and a stop string, none of which is in the text."""

    def __init__(self, offset: int, control_tokens: Container[int]) -> None:
        self._offset, self._control_tokens = offset, control_tokens
        self._text = b""  # that no token has claimed yet
        self._waiting: deque[TokenScore] = deque()
        self._decoder = codecs.getincrementaldecoder("utf-8")()
        self._of_one_character: list[TokenScore] = []

    def add(self, event: Text, is_last: bool = False) -> list[Json]:
        self._waiting += event.scores
        self._text += event.text.encode()
        if event.reasoning:
            self._forget_thinking()
        spans = []
        while self._waiting and self._text:
            spelling = self._waiting[0].spelling
            if len(spelling) > len(self._text) and spelling.startswith(self._text) and not is_last:
                break
            score = self._waiting.popleft()
            if length := self._length_of(spelling):
                spans += self._claim(score, length)
        return spans

    def _forget_thinking(self) -> None:
        spelled = b"".join(score.spelling for score in self._waiting)
        answer = spelled.rfind(self._text)
        while self._waiting and (answer := answer - len(self._waiting[0].spelling)) >= 0:
            self._waiting.popleft()

    def _length_of(self, spelling: bytes) -> int:
        """The space that opens a reply may be dropped, and a stop string may begin inside a token."""
        for form in (spelling, spelling.lstrip()):
            if form and (self._text.startswith(form) or form.startswith(self._text)):
                return min(len(form), len(self._text))
        return len(_REPLACEMENT) if self._text.startswith(_REPLACEMENT) and not spelling.isascii() else 0

    def _claim(self, score: TokenScore, length: int) -> list[Json]:
        text, self._text = self._decoder.decode(self._text[:length]), self._text[length:]
        self._of_one_character.append(score)
        start, self._offset = self._offset, self._offset + units(text)
        if not text:
            return []
        scores, self._of_one_character = self._of_one_character, []
        return [{"start": start, "end": self._offset} | _described(scores, self._control_tokens)]


def _described(scores: Sequence[TokenScore], control_tokens: Container[int]) -> Json:
    first = scores[0]
    top = []
    for other in first.alternatives:
        with contextlib.suppress(UnicodeDecodeError):
            shown: Json = (
                {"text": "", "end": True} if other.token in control_tokens else {"text": other.spelling.decode()}
            )
            top.append(shown | _chances(other))
    token = _chances(first) | {"p": _probability(sum(score.logprob or 0 for score in scores)), "top": top}
    detours = [{"ban": each.ban, "discarded": each.discarded} for score in scores for each in score.detours]
    return token | ({"detours": detours} if detours else {})


def _chances(score: TokenScore) -> Json:
    chances: Json = {"p": _probability(score.logprob or 0)}
    if score.final_logprob is not None:
        chances["final_p"] = _probability(score.final_logprob)
    return chances | ({"removed_by": score.removed_by} if score.removed_by else {})


def _probability(logprob: float) -> float:
    return float(f"{math.exp(logprob):.3g}")
