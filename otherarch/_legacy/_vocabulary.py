"""Old files' vocabularies, with what they lack rebuilt and what their converters damaged put right."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from gguf import Keys, TokenType

from otherarch._errors import GET_A_GGUF, GET_IT_AGAIN, ConversionError
from otherarch._legacy._byte_pairs import printable, raw, rebuild_merges
from otherarch._legacy._container import OldFile
from otherarch._legacy._cursor import Cursor
from otherarch._legacy._gguf_header import GgufHeader
from otherarch._settings import read_json
from otherarch._tokenizer_file import SPACE_MARK, ByteLevel, SentencePiece, TokenizerFile
from otherarch._vocabulary import Vocabulary

# The build copies these from llama.cpp.
_SHIPPED = Path(__file__).resolve().parents[1] / "_vocabularies"
NEOX, _STARCODER = "ggml-vocab-mpt.gguf", "ggml-vocab-refact.gguf"

_LOST = "\ufffd".encode()
_LOOKS_SPECIAL = re.compile(r"<\|.+\|>|</?[a-z_-]+>")
_VISIBLE_BYTES = range(33, 127)  # which every converter left whole
_FIRST_LLAMA_PIECES = [
    ("<unk>", TokenType.UNKNOWN),
    ("<s>", TokenType.CONTROL),
    ("</s>", TokenType.CONTROL),
    *((f"<0x{byte:02X}>", TokenType.BYTE) for byte in range(256)),
]


@dataclass(frozen=True)
class BytePairs:
    tokens: list[bytes]
    learnt: set[int]  # the ids that were not added by name
    merges: list[str]

    def vocabulary(self) -> Vocabulary:
        texts, types = without_repeats(
            [
                (printable(text), TokenType.NORMAL) if token in self.learnt else _added(text)
                for token, text in enumerate(self.tokens)
            ]
        )
        end = next((texts.index(text) for text in ("<|endoftext|>", "</s>") if text in texts), 0)
        is_starcoder = "<fim_prefix>" in texts or "<fim-prefix>" in texts
        return Vocabulary(
            kind=ByteLevel("starcoder" if is_starcoder else "gpt-2"),
            tokens=texts,
            types=types,
            merges=self.merges,
            special_ids={Keys.Tokenizer.BOS_ID: end, Keys.Tokenizer.EOS_ID: end},
            adds_bos=False,
            chat_template="",
        )

    def resized(self, size: int) -> "BytePairs":
        return BytePairs((self.tokens + [b""] * size)[:size], self.learnt, self.merges)


def without_repeats(entries: Sequence[tuple[str, TokenType]]) -> tuple[list[str], list[TokenType]]:
    """Old files pad with empty or repeated tokens, on which llama.cpp aborts."""
    types: dict[str, TokenType] = {}
    for token, (text, token_type) in enumerate(entries):
        if text and text not in types:
            types[text] = token_type
        else:
            types[f"<unused row {token}>"] = TokenType.UNUSED
    return list(types), list(types.values())


def _added(token: bytes) -> tuple[str, TokenType]:
    text = token.decode(errors="replace")
    return text, TokenType.CONTROL if _LOOKS_SPECIAL.fullmatch(text) else TokenType.USER_DEFINED


def llama_vocabulary(old: OldFile) -> Vocabulary:
    """The first pieces are known by their ids: files hold them as placeholders, or after a lossy decoding."""
    first = len(_FIRST_LLAMA_PIECES)
    if len(old.tokens) < first:
        raise ConversionError(f"its {len(old.tokens)} tokens are too few for a LLaMA vocabulary. {GET_IT_AGAIN}")
    if any(old.tokens[first - 256 + byte] not in (bytes([byte]), b"<0x%02X>" % byte) for byte in _VISIBLE_BYTES):
        raise ConversionError(f"its vocabulary is not laid out as LLaMA's, so text would be misread. {GET_A_GGUF}")
    pieces = [text.decode(errors="replace").replace(" ", SPACE_MARK) for text in old.tokens[first:]]
    texts, types = without_repeats(_FIRST_LLAMA_PIECES + [(text, TokenType.NORMAL) for text in pieces])
    # As LLaMA's own tokenizer has them: falling with the id, and runs of spaces last of all.
    by_id = [0.0] * first + [-float(rank) if text.strip(SPACE_MARK) else -1e9 for rank, text in enumerate(pieces)]
    keys = Keys.Tokenizer
    return Vocabulary(
        kind=SentencePiece(adds_space=True),
        tokens=texts,
        types=types,
        merges=[],
        special_ids={keys.UNK_ID: 0, keys.BOS_ID: 1, keys.EOS_ID: 2},
        adds_bos=True,
        chat_template="",
        scores=old.scores or by_id,
    )


def byte_pair_vocabulary(old: OldFile) -> Vocabulary:
    stored = _decoded_once(old.tokens) if old.family == "MPT" else old.tokens
    if stored.count(_LOST) > 1:
        return _repaired(stored, old.path.parent).vocabulary()
    merges = rebuild_merges([printable(text) for text in stored])
    if not merges:
        raise ConversionError(f"its vocabulary is not of the byte-pair kind. {GET_IT_AGAIN}")
    single_bytes = {token for token, text in enumerate(stored) if len(text) == 1}
    return BytePairs(stored, single_bytes | set(merges), list(merges.values())).vocabulary()


def _decoded_once(tokens: list[bytes]) -> list[bytes]:
    """MPT's converter took each byte for a character, and encoded that."""
    try:
        return [text.decode().encode("latin-1") for text in tokens]
    except UnicodeError:
        return tokens


def _repaired(stored: list[bytes], folder: Path) -> BytePairs:
    """NeoX's converter decoded each token as text, which destroyed those that are part of a character."""
    for known in _known_vocabularies(folder):
        if max(known.learnt, default=len(stored)) >= len(stored):
            continue
        intact = [token for token in known.learnt if _LOST not in stored[token]]
        if sum(stored[token] == known.tokens[token] for token in intact) > 0.98 * len(intact):
            tokens = [known.tokens[token] if token in known.learnt else text for token, text in enumerate(stored)]
            return BytePairs(tokens, known.learnt, known.merges)
    raise ConversionError(
        "the program that wrote it damaged its vocabulary, which is not a known one. "
        "Put the original model's tokenizer.json beside it."
    )


def _known_vocabularies(folder: Path) -> Iterator[BytePairs]:
    """A tokenizer.json in the same folder may be any other model's, so its faults count only when it is needed."""
    beside, fault = None, None
    try:
        beside = tokenizer_beside(folder)
    except ConversionError as error:
        fault = error
    if beside:
        yield beside
    yield from map(shipped_vocabulary, (NEOX, _STARCODER))
    if fault:
        raise fault


def tokenizer_beside(folder: Path) -> BytePairs | None:
    if not (folder / "tokenizer.json").is_file():
        return None
    tokenizer = read_json(folder / "tokenizer.json", TokenizerFile)
    added = {token.id: token.content.encode() for token in tokenizer.added_tokens}
    learnt = {token: raw(text) for text, token in tokenizer.ids().items() if token not in added}
    texts = learnt | added
    return BytePairs(
        [texts.get(token, b"") for token in range(len(texts))], set(learnt) & set(range(len(texts))), tokenizer.merges()
    )


def shipped_vocabulary(name: str) -> BytePairs:
    if not (_SHIPPED / name).is_file():
        raise ConversionError(f"it needs the vocabulary {name}, which this installation lacks. Install kcpp again.")
    with (_SHIPPED / name).open("rb") as file:
        values = GgufHeader(Cursor(file, name)).values
    keys = Keys.Tokenizer
    learnt = {token for token, kind in enumerate(values[keys.TOKEN_TYPE].content) if kind == TokenType.NORMAL}
    tokens = [raw(text.decode()) if token in learnt else text for token, text in enumerate(values[keys.LIST].content)]
    return BytePairs(tokens, learnt, [merge.decode() for merge in values[keys.MERGES].content])
