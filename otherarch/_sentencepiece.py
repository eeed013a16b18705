"""SentencePiece's own tokenizer.model, which older folders have in place of tokenizer.json."""

import struct
from collections import defaultdict
from pathlib import Path
from typing import Any

from gguf import TokenType
from pydantic import NonNegativeInt, RootModel

from otherarch._errors import GET_A_GGUF, GET_IT_AGAIN, ConversionError
from otherarch._settings import read_json, refuse_stand_in
from otherarch._tokenizer_file import MARK_SPACES, PREPEND_MARK, TokenizerFile

# Field numbers of sentencepiece_model.proto, whose piece types GGUF shares.
_PIECES, _TRAINER, _NORMALIZER = 1, 2, 3
_TEXT, _SCORE, _TYPE = 1, 2, 3
_ALGORITHM, _SPACE_AS_SUFFIX, _BPE = 3, 24, 2
_CHARACTER_MAP, _ADDS_SPACE, _SQUEEZES_SPACES = 2, 3, 4


def read_sentencepiece(path: Path) -> tuple[TokenizerFile, list[float]]:
    """The tokenizer.json that it amounts to, and the scores that stand in for merges."""
    data = path.read_bytes()
    refuse_stand_in(path.name, data[:256])
    try:
        model = _repeated_fields(data)
        trainer, normalizer = _fields(model[_TRAINER][0]), _fields(model[_NORMALIZER][0])
        pieces = [_fields(piece) for piece in model[_PIECES]]
        texts = [piece[_TEXT].decode() for piece in pieces]
        scores = [struct.unpack("<f", piece.get(_SCORE, bytes(4)))[0] for piece in pieces]
    except (LookupError, ValueError, TypeError, AttributeError, struct.error):
        raise ConversionError(f"{path.name} is damaged, or is no SentencePiece model. {GET_IT_AGAIN}") from None
    changes_text = normalizer.get(_CHARACTER_MAP) or normalizer.get(_SQUEEZES_SPACES, True)
    if changes_text or trainer.get(_ALGORITHM) != _BPE or trainer.get(_SPACE_AS_SUFFIX):
        raise ConversionError(f"{path.name} is not like Llama 2's, so the model would misread text. {GET_A_GGUF}")

    types = [piece.get(_TYPE, TokenType.NORMAL) for piece in pieces]
    added = [
        {"id": token, "content": texts[token], "special": kind == TokenType.CONTROL}
        for token, kind in enumerate(types)
        if kind in (TokenType.CONTROL, TokenType.USER_DEFINED)
    ]
    if (later := path.with_name("added_tokens.json")).exists():
        by_text = read_json(later, RootModel[dict[str, NonNegativeInt]]).root
        added += [{"id": token, "content": text} for text, token in by_text.items() if token >= len(texts)]
    equivalent = {
        "model": {
            "vocab": {text: token for token, text in enumerate(texts)},
            "unk_token": texts[types.index(TokenType.UNKNOWN)] if TokenType.UNKNOWN in types else None,
            "byte_fallback": True,
        },
        "added_tokens": added,
        "normalizer": {
            "normalizers": [PREPEND_MARK, MARK_SPACES] if normalizer.get(_ADDS_SPACE, True) else [MARK_SPACES]
        },
    }
    return TokenizerFile.model_validate(equivalent), scores


def _fields(message: bytes) -> dict[int, Any]:
    return {number: values[-1] for number, values in _repeated_fields(message).items()}


def _repeated_fields(message: bytes) -> dict[int, list[Any]]:
    """A protocol buffer's integers, and the bytes of its other fields."""
    fields: dict[int, list[Any]] = defaultdict(list)
    position = 0

    def integer() -> int:
        nonlocal position
        value = 0
        for shift in range(0, 70, 7):
            value, position = value | (message[position] & 127) << shift, position + 1
            if message[position - 1] < 128:
                return value
        raise ValueError("an integer has no end")

    while position < len(message):
        number, encoding = divmod(integer(), 8)
        if encoding == 0:
            fields[number].append(integer())
        else:
            length = integer() if encoding == 2 else {1: 8, 5: 4}[encoding]
            fields[number].append(message[position : position + length])
            position += length
    if position > len(message):
        raise ValueError("the last field is cut short")
    return fields
