"""Reads the kcpp_token_score records of an event."""

import math
from collections.abc import Callable
from typing import Any

from kcpp.engine.bans import text_of
from kcpp.engine.library import Library
from kcpp.engine.values import Detour, Request, TokenScore


def read_scores(library: Library, records: bytes, spell: Callable[[int], bytes], request: Request) -> list[TokenScore]:
    removals = library.ffi.typeof("kcpp_removal").elements

    def score_of(record: Any) -> TokenScore:
        removal = removals[record.removed_by].removeprefix("KCPP_REMOVAL_").lower()
        return TokenScore(
            record.token,
            spell(record.token),
            None if math.isnan(record.logprob) else record.logprob,
            removed_by=removal if record.removed_by else None,
            final_logprob=record.final_logprob if math.isfinite(record.final_logprob) else None,
        )

    scores: list[TokenScore] = []
    taken_back: list[tuple[TokenScore, int, bytearray]] = []
    for record in library.ffi.from_buffer("kcpp_token_score[]", records):
        if record.rank >= 0:
            (scores[-1].alternatives if record.rank else scores).append(score_of(record))
            continue
        if record.rank == -1:
            taken_back.append((scores[-1], record.ban, bytearray()))
        taken_back[-1][2].extend(spell(record.token))
    bans = request.bans if taken_back else []
    for score, ban, text in taken_back:
        score.detours.append(Detour(text_of(bans[ban]), text.decode(errors="replace")))
    return scores
