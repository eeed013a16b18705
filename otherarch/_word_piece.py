"""BERT's tokenizer, from tokenizer.json or the older vocab.txt."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
from pydantic import Field, NonNegativeInt

from otherarch._errors import GET_A_GGUF, GET_IT_AGAIN, ConversionError
from otherarch._settings import Settings, read_json, read_optional_json, read_text

_CONTINUATION = "##"
_WORD_START = "\u2581"  # llama.cpp marks the pieces that start a word, where BERT marks those that do not
_ROLES = {
    "cls_token": "[CLS]",
    "sep_token": "[SEP]",
    "unk_token": "[UNK]",
    "pad_token": "[PAD]",
    "mask_token": "[MASK]",
}


class _Pieces(Settings):
    type: str = "WordPiece"
    vocab: dict[str, NonNegativeInt] | list[Any]
    continuing_subword_prefix: str = _CONTINUATION


class _Added(Settings):
    id: NonNegativeInt
    content: str


class _Normalizer(Settings):
    lowercase: bool | None = None
    strip_accents: bool | None = None


class _TokenizerFile(Settings):
    model: _Pieces
    added_tokens: list[_Added] = Field(default_factory=list)
    normalizer: _Normalizer = _Normalizer()


class _Named(Settings):
    content: str


class _TokenizerConfig(Settings):
    do_lower_case: bool | None = None
    strip_accents: bool | None = None
    cls_token: str | _Named | None = None
    sep_token: str | _Named | None = None
    unk_token: str | _Named | None = None
    pad_token: str | _Named | None = None
    mask_token: str | _Named | None = None


@dataclass(frozen=True)
class WordPiece:
    tokens: list[str]
    types: list[gguf.TokenType]
    roles: dict[str, int]
    lowercase: bool
    strip_accents: bool

    def add_to(self, writer: gguf.GGUFWriter) -> None:
        writer.add_tokenizer_model("bert")
        writer.add_token_list(self.tokens)
        writer.add_token_types(self.types)
        writer.add_bos_token_id(self.roles["cls_token"])
        writer.add_eos_token_id(self.roles["sep_token"])
        writer.add_sep_token_id(self.roles["sep_token"])
        writer.add_unk_token_id(self.roles["unk_token"])
        writer.add_pad_token_id(self.roles.get("pad_token", self.roles["unk_token"]))
        writer.add_mask_token_id(self.roles.get("mask_token", self.roles["unk_token"]))
        writer.add_add_bos_token(True)
        writer.add_add_eos_token(True)
        writer.add_add_sep_token(False)
        writer.add_bool("tokenizer.ggml.normalizer.lowercase", self.lowercase)
        writer.add_bool("tokenizer.ggml.normalizer.strip_accents", self.strip_accents)


def read_word_piece(folder: Path, size: int) -> WordPiece:
    file, config = _read_pieces(folder), read_optional_json(folder / "tokenizer_config.json", _TokenizerConfig)
    if file.model.type != "WordPiece" or not isinstance(file.model.vocab, dict):
        raise ConversionError(f"its tokenizer is {file.model.type}, and BERT's is WordPiece. {GET_A_GGUF}")
    added = {each.content: each.id for each in file.added_tokens}
    ids = file.model.vocab | added
    if max(ids.values(), default=size) >= size:
        raise ConversionError(f"its tokenizer does not fit the {size} tokens of config.json. {GET_IT_AGAIN}")
    roles = {role: ids[name] for role in _ROLES if (name := _name_of(getattr(config, role)) or _ROLES[role]) in ids}
    for role in {"cls_token", "sep_token", "unk_token"} - roles.keys():
        raise ConversionError(f"its tokenizer has no {role}. {GET_IT_AGAIN}")

    tokens, types = [f"[PAD{index}]" for index in range(size)], [gguf.TokenType.UNUSED] * size
    prefix = file.model.continuing_subword_prefix
    for piece, index in ids.items():
        if index in roles.values() or (piece in added and piece not in file.model.vocab):
            tokens[index] = piece
            types[index] = gguf.TokenType.CONTROL if index in roles.values() else gguf.TokenType.USER_DEFINED
        else:
            continues = piece.startswith(prefix) and piece != prefix
            tokens[index] = piece.removeprefix(prefix) if continues else _WORD_START + piece
            types[index] = gguf.TokenType.NORMAL
    lowercase = _first_given(config.do_lower_case, file.normalizer.lowercase, True)
    strip_accents = _first_given(config.strip_accents, file.normalizer.strip_accents, lowercase)
    return WordPiece(tokens, types, roles, lowercase, strip_accents)


def _read_pieces(folder: Path) -> _TokenizerFile:
    if (folder / "tokenizer.json").exists() or not (folder / "vocab.txt").exists():
        return read_json(folder / "tokenizer.json", _TokenizerFile)
    lines = read_text(folder / "vocab.txt").rstrip("\n").split("\n")
    return _TokenizerFile(model=_Pieces(vocab={piece: index for index, piece in enumerate(lines)}))


def _name_of(token: str | _Named | None) -> str | None:
    return token.content if isinstance(token, _Named) else token


def _first_given(*choices: bool | None) -> bool:
    return next(choice for choice in choices if choice is not None)
