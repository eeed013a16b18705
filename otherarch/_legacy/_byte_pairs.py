"""Byte-level BPE from a bare list of tokens, which is all that old files hold."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

# GPT-2 writes each byte as a visible character: its own if it has one, and otherwise the next from U+0100.
_INVISIBLE = [*range(33), *range(127, 161), 173]
_TO_VISIBLE = {byte: 0x100 + index for index, byte in enumerate(_INVISIBLE)}
_FROM_VISIBLE = {character: byte for byte, character in _TO_VISIBLE.items()}


def printable(token: bytes) -> str:
    return token.decode("latin-1").translate(_TO_VISIBLE)


def raw(text: str) -> bytes:
    return text.translate(_FROM_VISIBLE).encode("latin-1", "replace")


def rebuild_merges(tokens: Sequence[str]) -> dict[int, str]:
    """By the id of each token that a merge made. Ids follow the order of training, so the merges that came before a
    token's own must leave its text in two pieces. Any other token of several bytes was added by name.
    """
    ranks: dict[tuple[str, str], int] = {}
    for token, text in enumerate(tokens):
        pieces = _merged(list(text), ranks)
        if len(pieces) == 2:
            ranks[pieces[0], pieces[1]] = token
    return {token: " ".join(pair) for pair, token in ranks.items()}


def _merged(pieces: list[str], ranks: Mapping[tuple[str, str], int]) -> list[str]:
    while known := [(ranks[pair], place) for place, pair in enumerate(pairwise(pieces)) if pair in ranks]:
        place = min(known)[1]
        pieces[place : place + 2] = [pieces[place] + pieces[place + 1]]
    return pieces
