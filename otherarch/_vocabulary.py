"""A model's tokens, special tokens and chat templates, gathered from the files that they are spread over."""

from dataclasses import dataclass
from pathlib import Path

import gguf
from gguf import TokenType
from pydantic import Field, NonNegativeInt

from otherarch._errors import GET_A_GGUF, ConversionError
from otherarch._sentencepiece import read_sentencepiece
from otherarch._settings import Settings, read_json, read_optional_json, read_text
from otherarch._tokenizer_file import SPACE_MARK, AddedToken, ByteLevel, SentencePiece, TokenizerFile

_BYTE_TOKENS = frozenset(f"<0x{byte:02X}>" for byte in range(256))
_MISMATCH = "Use the tokenizer files that came with these weights."


class _NamedTemplate(Settings):
    name: str
    template: str


class _SpecialTokens(Settings):
    bos_token: str | AddedToken | None = None
    eos_token: str | AddedToken | None = None
    unk_token: str | AddedToken | None = None
    pad_token: str | AddedToken | None = None


class _TokenizerConfig(_SpecialTokens):
    add_bos_token: bool | None = None
    added_tokens_decoder: dict[NonNegativeInt, AddedToken] = Field({})
    chat_template: str | list[_NamedTemplate] = ""


class _SpecialIds(Settings):
    bos_token_id: int | None = None
    eos_token_id: int | list[int] = Field([])

    def ends(self) -> list[int]:
        return self.eos_token_id if isinstance(self.eos_token_id, list) else [self.eos_token_id]


@dataclass(frozen=True)
class Vocabulary:
    kind: ByteLevel | SentencePiece
    tokens: list[str]
    types: list[TokenType]
    merges: list[str]
    special_ids: dict[str, int]  # by GGUF key
    adds_bos: bool
    chat_template: str | list[_NamedTemplate]
    scores: list[float] | None = None  # a SentencePiece vocabulary has these or merges

    def add_to(self, writer: gguf.GGUFWriter) -> None:
        if isinstance(self.kind, ByteLevel):
            writer.add_tokenizer_model("gpt2")
            writer.add_tokenizer_pre(self.kind.pre_tokenizer)
            writer.add_token_merges(self.merges)
        else:
            writer.add_tokenizer_model("llama")
            writer.add_add_space_prefix(self.kind.adds_space)
            writer.add_token_scores(self.scores or self._scores())
        writer.add_token_list(self.tokens)
        writer.add_token_types(self.types)
        for key, token in self.special_ids.items():
            writer.add_uint32(key, token)
        writer.add_add_bos_token(self.adds_bos)
        # Otherwise detokenizing drops the space before punctuation, and text does not come back as it went in.
        writer.add_bool("tokenizer.ggml.clean_spaces", False)
        if isinstance(self.chat_template, str):
            writer.add_chat_template(self.chat_template)
        else:
            writer.add_chat_template([named.model_dump() for named in self.chat_template])

    def _scores(self) -> list[float]:
        """llama.cpp first joins the pair whose result scores highest, so a token scores by its earliest merge."""
        ranks: dict[str, int] = {}
        for rank, merge in enumerate(self.merges):
            ranks.setdefault(merge.replace(" ", "", 1), rank)
        return [-float(ranks.get(token, len(self.merges))) for token in self.tokens]


def read_vocabulary(folder: Path, size: int) -> Vocabulary:
    """`size` is the number of rows in the model's embedding, which may exceed the number of tokens."""
    tokenizer, scores = _read_tokenizer(folder)
    config = read_optional_json(folder / "tokenizer_config.json", _TokenizerConfig)
    names = _special_names(config, read_optional_json(folder / "special_tokens_map.json", _SpecialTokens))

    adds_bos = scores is not None if config.add_bos_token is None else config.add_bos_token
    if template := tokenizer.template():
        first = template.single[0].special_token if template.single else None
        adds_bos = first is not None
        if first:
            names["bos_token"] = first.id

    entries = _entries(tokenizer, config)
    kind = tokenizer.kind()
    if isinstance(kind, SentencePiece):
        _mark_sentencepiece_types(entries, names.get("unk_token", tokenizer.model.unk_token))
    for token, (text, _) in entries.items():
        # Fine-tunes often add a padding token without a row for it; generation never uses it.
        if token >= size and text != names.get("pad_token"):
            raise ConversionError(f"the token {text!r} has id {token}, but the model has only {size} ids. {_MISMATCH}")
    rows = [entries.get(token, (f"<unused row {token}>", TokenType.UNUSED)) for token in range(size)]
    tokens = [text for text, _ in rows]
    ids = {text: token for token, text in enumerate(tokens)}
    if len(ids) != size:
        repeated = next(text for token, text in enumerate(tokens) if ids[text] != token)
        raise ConversionError(f"the tokenizer gives {repeated!r} two ids. {_MISMATCH}")

    template_path = folder / "chat_template.jinja"
    return Vocabulary(
        kind=kind,
        tokens=tokens,
        types=[token_type for _, token_type in rows],
        merges=tokenizer.merges(),
        special_ids=_special_ids(folder, names, ids, adds_bos),
        adds_bos=adds_bos,
        chat_template=read_text(template_path) if template_path.exists() else config.chat_template,
        scores=scores and (scores + [0.0] * size)[:size],
    )


def _read_tokenizer(folder: Path) -> tuple[TokenizerFile, list[float] | None]:
    if (folder / "tokenizer.json").exists():
        return read_json(folder / "tokenizer.json", TokenizerFile), None
    if (folder / "tokenizer.model").exists():
        return read_sentencepiece(folder / "tokenizer.model")
    raise ConversionError(f"tokenizer.json is missing. Copy it from the model's repository. Or: {GET_A_GGUF}")


def _special_names(*sources: _SpecialTokens) -> dict[str, str]:
    """The text of each special token, from the first source that has it."""
    names: dict[str, str] = {}
    for source in sources:
        for role in _SpecialTokens.model_fields:
            if token := getattr(source, role):
                names.setdefault(role, token if isinstance(token, str) else token.content)
    return names


def _entries(tokenizer: TokenizerFile, config: _TokenizerConfig) -> dict[int, tuple[str, TokenType]]:
    entries = {token: (text, TokenType.NORMAL) for text, token in tokenizer.ids().items()}
    added = {token.id: token for token in tokenizer.added_tokens} | config.added_tokens_decoder
    for token, entry in added.items():
        entries[token] = (entry.content, TokenType.CONTROL if entry.special else TokenType.USER_DEFINED)
    return entries


def _mark_sentencepiece_types(entries: dict[int, tuple[str, TokenType]], unknown: str | None) -> None:
    if not _BYTE_TOKENS.issubset(text for text, _ in entries.values()):
        raise ConversionError(f"the tokenizer falls back on bytes, but lacks a token for some. {GET_A_GGUF}")
    for token, (text, token_type) in entries.items():
        if text in _BYTE_TOKENS:
            entries[token] = (text, TokenType.BYTE)
        elif text == unknown:
            entries[token] = (text, TokenType.UNKNOWN)
        elif token_type == TokenType.USER_DEFINED:  # matched against the raw text, before spaces are marked
            entries[token] = (text.replace(SPACE_MARK, " "), token_type)


def _special_ids(folder: Path, names: dict[str, str], ids: dict[str, int], adds_bos: bool) -> dict[str, int]:
    """Names from the tokenizer's files come first: fine-tunes often leave the base model's ids in config.json."""
    named = {role: ids[text] for role, text in names.items() if text in ids}
    config = read_json(folder / "config.json", _SpecialIds)
    generation = read_optional_json(folder / "generation_config.json", _SpecialIds)

    def valid(*candidates: int | None) -> list[int]:
        return [token for token in dict.fromkeys(candidates) if token is not None and 0 <= token < len(ids)]

    ends = valid(named.get("eos_token"), *(generation.ends() or config.ends()))
    if not ends:
        raise ConversionError("no file names the token that ends a text. Set eos_token in tokenizer_config.json.")
    keys = gguf.Keys.Tokenizer
    special = dict(zip((keys.EOS_ID, keys.EOT_ID, keys.EOM_ID), ends, strict=False))
    starts = valid(named.get("bos_token"), config.bos_token_id)
    if adds_bos and not starts:
        raise ConversionError("no file names the token that starts a text. Set bos_token in tokenizer_config.json.")
    # Without a BOS llama.cpp would pick an ordinary token for it.
    special[keys.BOS_ID] = (starts or ends)[0]
    for role, key in (("unk_token", keys.UNK_ID), ("pad_token", keys.PAD_ID)):
        if role in named:
            special[key] = named[role]
    return special
