"""The structure of tokenizer.json, and which of llama.cpp's tokenizers behaves the same."""

from dataclasses import dataclass
from typing import Any

from pydantic import AliasChoices, Field, NonNegativeInt

from otherarch._errors import GET_A_GGUF, ConversionError
from otherarch._settings import Settings

SPACE_MARK = "▁"

_LLAMA3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+"
    r"|\s+(?!\S)|\s+"
)
_QWEN_WORDS = _LLAMA3_WORDS.replace("{1,3}", "")
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_TEKKEN_WORDS = (
    rf"[^\r\n\p{{L}}\p{{N}}]?{_UPPER}*{_LOWER}+|[^\r\n\p{{L}}\p{{N}}]?{_UPPER}+{_LOWER}*"
    r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_BYTES_BY_WORD = {"type": "ByteLevel", "add_prefix_space": False, "use_regex": True}


def _split_by(words: str) -> list[dict[str, Any]]:
    split = {"type": "Split", "pattern": {"Regex": words}, "behavior": "Isolated", "invert": False}
    return [split, {**_BYTES_BY_WORD, "use_regex": False}]


# llama.cpp's name for each pre-tokenizer, and the steps that it stands for.
_PRE_TOKENIZERS: dict[str, list[dict[str, Any]]] = {
    "gpt-2": [_BYTES_BY_WORD],
    "smollm": [{"type": "Digits", "individual_digits": True}, _BYTES_BY_WORD],
    "llama-bpe": _split_by(_LLAMA3_WORDS),
    "qwen2": _split_by(_QWEN_WORDS),
    "tekken": _split_by(_TEKKEN_WORDS),
}
MARK_SPACES = {"type": "Replace", "pattern": {"String": " "}, "content": SPACE_MARK}
PREPEND_MARK = {"type": "Prepend", "prepend": SPACE_MARK}
_METASPACE = {"type": "Metaspace", "replacement": SPACE_MARK, "split": False}


class _TemplateToken(Settings):
    id: str


class _TemplatePiece(Settings):
    special_token: _TemplateToken | None = Field(None, alias="SpecialToken")


class Step(Settings):
    """A normalizer, pre-tokenizer or post-processor, with the fields of every kind that is understood."""

    type: str = "Sequence"
    steps: list["Step"] = Field([], validation_alias=AliasChoices("normalizers", "pretokenizers", "processors"))
    add_prefix_space: bool = True
    use_regex: bool = True
    individual_digits: bool = False
    pattern: dict[str, str] = Field({})
    behavior: str = ""
    invert: bool = False
    content: str = ""
    prepend: str = ""
    replacement: str = ""
    prepend_scheme: str = "always"
    split: bool = True
    single: list[_TemplatePiece] = Field([])

    def flattened(self) -> list["Step"]:
        return [leaf for step in self.steps for leaf in step.flattened()] if self.type == "Sequence" else [self]

    def matches(self, expected: list[dict[str, Any]]) -> bool:
        steps = self.flattened()
        return len(steps) == len(expected) and all(
            getattr(step, key) == value
            for step, fields in zip(steps, expected, strict=True)
            for key, value in fields.items()
        )


class AddedToken(Settings):
    content: str
    special: bool = False


class _NumberedToken(AddedToken):
    id: NonNegativeInt


class _Bpe(Settings):
    type: str = "BPE"
    vocab: dict[str, NonNegativeInt] | list[Any]  # a list in the kinds that are refused
    merges: list[str] | list[tuple[str, str]] = Field([])
    unk_token: str | None = None
    byte_fallback: bool = False
    ignore_merges: bool = False
    continuing_subword_prefix: str = ""
    end_of_word_suffix: str = ""


@dataclass(frozen=True)
class ByteLevel:
    """Bytes written as printable characters, split into words before merging: GPT-2, SmolLM, Llama 3, Qwen."""

    pre_tokenizer: str


@dataclass(frozen=True)
class SentencePiece:
    """Characters with spaces marked, and a token for each byte to fall back on: Llama 2."""

    adds_space: bool


class TokenizerFile(Settings):
    model: _Bpe
    added_tokens: list[_NumberedToken] = Field([])
    normalizer: Step = Step()
    pre_tokenizer: Step = Step()
    post_processor: Step = Step()

    def ids(self) -> dict[str, int]:
        if self.model.type != "BPE" or isinstance(self.model.vocab, list):
            raise _unknown(f"is of the {self.model.type} kind")
        return self.model.vocab

    def merges(self) -> list[str]:
        """In order of priority, each as its two halves with a space between."""
        return [merge if isinstance(merge, str) else " ".join(merge) for merge in self.model.merges]

    def template(self) -> Step | None:
        """The step that puts special tokens around a text."""
        return next((step for step in self.post_processor.flattened() if step.type == "TemplateProcessing"), None)

    def kind(self) -> ByteLevel | SentencePiece:
        if self.model.continuing_subword_prefix or self.model.end_of_word_suffix:
            raise _unknown("marks the parts of words")
        kind = self._sentencepiece() if self.model.byte_fallback else self._byte_level()
        if kind is None:
            steps = self.normalizer.flattened() + self.pre_tokenizer.flattened()
            raise _unknown(f"prepares text in an unknown way ({', '.join(step.type for step in steps) or 'no steps'})")
        # llama.cpp ties this option to two pre-tokenizers.
        if self.model.ignore_merges and kind not in (ByteLevel("llama-bpe"), ByteLevel("tekken")):
            raise _unknown("sets ignore_merges")
        return kind

    def _byte_level(self) -> ByteLevel | None:
        # llama.cpp does not compose accents, but nearly all text has them composed already.
        keeps_text = self.normalizer.matches([]) or self.normalizer.matches([{"type": "NFC"}])
        for name, steps in _PRE_TOKENIZERS.items():
            if keeps_text and self.pre_tokenizer.matches(steps):
                return ByteLevel(name)
        return None

    def _sentencepiece(self) -> SentencePiece | None:
        if self.normalizer.matches([]) and self.pre_tokenizer.matches([_METASPACE]):
            [step] = self.pre_tokenizer.flattened()
            return SentencePiece(adds_space=step.add_prefix_space and step.prepend_scheme != "never")
        if self.pre_tokenizer.matches([]) and self.normalizer.matches([PREPEND_MARK, MARK_SPACES]):
            return SentencePiece(adds_space=True)
        if self.pre_tokenizer.matches([]) and self.normalizer.matches([MARK_SPACES]):
            return SentencePiece(adds_space=False)
        return None


def _unknown(what: str) -> ConversionError:
    return ConversionError(f"tokenizer.json {what}, so the converted model would misread text. {GET_A_GGUF}")
