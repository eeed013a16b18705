"""A converted model reads text as the original's tokenizer does, and keeps its special tokens and templates."""

import io
import json

import gguf
import pytest
import sentencepiece as spm
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

import otherarch
from tests.otherarch import probe
from tests.otherarch.checkpoints import edit_json, write_checkpoint, write_json
from tests.support.real_models import small_model, small_model_folder

TEXTS = [
    "",
    " ",
    "Hello world",
    "  two spaces, then three   and a tab\tthere ",
    "It's what they'RE after; we'll see, I'd say.",
    "In 2024 there were 1234567 of them, 3.14 each.",
    "line one\n\nline two\r\n    indented();\n",
    "naïve café, Straße, Привет, 你好世界, 🙂👍🏽",
    "<s>before</s>after <tool> and <|im_start|>user\nhi<|im_end|>\n",
]
# What is trained on leaves out the other scripts, so they need the byte tokens.
CORPUS = [text for text in TEXTS if text.isascii()] * 3
LLAMA3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)

TEKKEN_WORDS = (
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+"
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*"
    r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def split_then_bytes(pattern):
    return pre_tokenizers.Sequence(
        [pre_tokenizers.Split(Regex(pattern), "isolated"), pre_tokenizers.ByteLevel(False, use_regex=False)]
    )


def byte_level(pre_tokenizer, normalizer=None, **options):
    tokenizer = Tokenizer(models.BPE(**options))
    # Merges learnt across word boundaries make the result depend on where the pre-tokenizer cuts.
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(False, use_regex=False)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    tokenizer.train_from_iterator(CORPUS, trainers.BpeTrainer(initial_alphabet=alphabet, show_progress=False))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizer, pre_tokenizer
    return tokenizer


def sentencepiece(normalizer=None, pre_tokenizer=None):
    trained = Tokenizer(models.BPE())
    trained.pre_tokenizer = pre_tokenizers.Metaspace()
    trained.train_from_iterator(CORPUS, trainers.BpeTrainer(show_progress=False))
    learnt = json.loads(trained.to_str())["model"]
    # Sorted, so that a token's id says nothing about the rank of its merge.
    tokens = ["<unk>", *(f"<0x{byte:02X}>" for byte in range(256)), *sorted(learnt["vocab"])]
    vocabulary = {text: token for token, text in enumerate(tokens)}
    merges = [tuple(merge) for merge in learnt["merges"]]
    tokenizer = Tokenizer(models.BPE(vocabulary, merges, unk_token="<unk>", byte_fallback=True))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizer, pre_tokenizer
    return tokenizer


def with_bos(tokenizer):
    tokenizer.add_special_tokens(["<s>"])
    template = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", tokenizer.token_to_id("<s>"))])
    tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), template])
    return tokenizer


MARK_SPACES = normalizers.Replace(" ", "▁")
KNOWN = {
    "gpt-2": lambda: byte_level(pre_tokenizers.ByteLevel(False)),
    "smollm": lambda: byte_level(
        pre_tokenizers.Sequence([pre_tokenizers.Digits(True), pre_tokenizers.ByteLevel(False)])
    ),
    "llama-3": lambda: with_bos(byte_level(split_then_bytes(LLAMA3_WORDS), ignore_merges=True)),
    "llama-3-without-bos": lambda: byte_level(split_then_bytes(LLAMA3_WORDS), ignore_merges=True),
    "qwen": lambda: byte_level(split_then_bytes(LLAMA3_WORDS.replace("{1,3}", "")), normalizers.NFC()),
    "tekken": lambda: with_bos(byte_level(split_then_bytes(TEKKEN_WORDS), ignore_merges=True)),
    "llama-2": lambda: with_bos(sentencepiece(normalizers.Sequence([normalizers.Prepend("▁"), MARK_SPACES]))),
    "llama-2-without-prefix": lambda: sentencepiece(MARK_SPACES),
    "metaspace-without-prefix": lambda: sentencepiece(None, pre_tokenizers.Metaspace("▁", "never", split=False)),
}
UNKNOWN = {
    "other-pattern": lambda: byte_level(split_then_bytes(LLAMA3_WORDS.replace("{1,3}", "{1,2}"))),
    "grouped-digits": lambda: byte_level(
        pre_tokenizers.Sequence([pre_tokenizers.Digits(False), pre_tokenizers.ByteLevel(False)])
    ),
    "prefix-space": lambda: byte_level(pre_tokenizers.ByteLevel(True)),
    "ignore-merges": lambda: byte_level(pre_tokenizers.ByteLevel(False), ignore_merges=True),
    "lowercase": lambda: sentencepiece(normalizers.Sequence([normalizers.Lowercase(), MARK_SPACES])),
    "unigram": lambda: Tokenizer(models.Unigram([("a", 0.0)], 0)),
    "wordpiece": lambda: Tokenizer(models.WordPiece({"[UNK]": 0})),
}


def convert_with(tokenizer, folder):
    tokenizer.add_special_tokens(["<s>", "</s>"])
    tokenizer.add_tokens([AddedToken("<tool>", normalized=False)])
    write_checkpoint(folder, vocab_size=tokenizer.get_vocab_size() + 5)
    tokenizer.save(str(folder / "tokenizer.json"))
    otherarch.convert(folder, folder / "out.gguf")
    return folder / "out.gguf"


def encode(tokenizer, texts):
    return [tokenizer.encode(text).ids for text in texts]


def tokenizer_fields(folder):
    otherarch.convert(folder, folder / "out.gguf")
    fields = gguf.GGUFReader(folder / "out.gguf").fields
    return {key.removeprefix("tokenizer.").removeprefix("ggml."): field.contents() for key, field in fields.items()}


def test_real_tokenizer():
    original = Tokenizer.from_file(str(small_model_folder() / "tokenizer.json"))
    assert probe.tokenize(small_model(), TEXTS) == encode(original, TEXTS)


@pytest.mark.parametrize("family", KNOWN)
def test_known_families(tmp_path, family):
    tokenizer = KNOWN[family]()
    assert probe.tokenize(convert_with(tokenizer, tmp_path), TEXTS) == encode(tokenizer, TEXTS)


def test_metaspace_with_prefix(tmp_path):
    tokenizer = sentencepiece(None, pre_tokenizers.Metaspace("▁", "first", split=False))
    # llama.cpp also adds the space before a leading space and after a special token, as SentencePiece does.
    texts = [text for text in TEXTS if not text.startswith((" ", "<"))]
    assert probe.tokenize(convert_with(tokenizer, tmp_path), texts) == encode(tokenizer, texts)


def with_sentencepiece_file(folder, **changes):
    like_llama = {"model_type": "bpe", "byte_fallback": True, "normalization_rule_name": "identity"}
    options = like_llama | {"remove_extra_whitespaces": False, "vocab_size": 360, "minloglevel": 2} | changes
    trained = io.BytesIO()
    spm.SentencePieceTrainer.train(
        sentence_iterator=iter(CORPUS[:-1]), model_writer=trained, hard_vocab_limit=False, num_threads=1, **options
    )
    write_checkpoint(folder, vocab_size=365)
    (folder / "tokenizer.json").rename(folder / "unused.json")
    (folder / "tokenizer.model").write_bytes(trained.getvalue())
    return spm.SentencePieceProcessor(model_proto=trained.getvalue())


@pytest.mark.parametrize("adds_space", [True, False])
def test_sentencepiece_file(tmp_path, adds_space):
    original = with_sentencepiece_file(tmp_path, add_dummy_prefix=adds_space)
    write_json(tmp_path / "added_tokens.json", {"<|im_end|>": 362})
    otherarch.convert(tmp_path, tmp_path / "out.gguf")
    texts = TEXTS[:-1]  # SentencePiece itself does not know special tokens by their text
    expected = [*original.encode(texts, add_bos=True), [1, 362]]
    assert probe.tokenize(tmp_path / "out.gguf", [*texts, "<|im_end|>"]) == expected


@pytest.mark.parametrize("change", [{"model_type": "unigram"}, {"remove_extra_whitespaces": True}], ids=str)
def test_other_sentencepiece_files_are_refused(tmp_path, change):
    with_sentencepiece_file(tmp_path, **change)
    with pytest.raises(otherarch.ConversionError, match=r"tokenizer\.model .* would misread text"):
        tokenizer_fields(tmp_path)


def test_cut_sentencepiece_file(tmp_path):
    data = with_sentencepiece_file(tmp_path).serialized_model_proto()
    for length in range(1, len(data), 397):
        (tmp_path / "tokenizer.model").write_bytes(data[:length])
        with pytest.raises(otherarch.ConversionError, match=r"tokenizer\.model is damaged"):
            tokenizer_fields(tmp_path)


@pytest.mark.parametrize("family", UNKNOWN)
def test_unknown_families_are_refused(tmp_path, family):
    with pytest.raises(otherarch.ConversionError, match=r"tokenizer\.json .* would misread text"):
        convert_with(UNKNOWN[family](), tmp_path)


def test_special_tokens(tmp_path):
    write_checkpoint(tmp_path, bos_token_id=1, eos_token_id=2)  # stale, as fine-tunes leave them
    added = {"259": {"content": "<end>", "special": True}, "260": {"content": "<think>"}, "288": {"content": "<pad>"}}
    config = {"eos_token": {"content": "<end>"}, "pad_token": "<pad>", "add_bos_token": True}
    write_json(tmp_path / "tokenizer_config.json", config | {"added_tokens_decoder": added})
    write_json(tmp_path / "special_tokens_map.json", {"bos_token": "<s>", "eos_token": "</s>"})
    write_json(tmp_path / "generation_config.json", {"eos_token_id": [258, 259]})
    fields = tokenizer_fields(tmp_path)
    assert [fields[f"{role}_token_id"] for role in ("bos", "eos", "eot")] == [257, 259, 258]
    assert fields["add_bos_token"]
    assert "padding_token_id" not in fields
    types = [gguf.TokenType(value).name for value in fields["token_type"]]
    assert types[256:262] == ["NORMAL", "CONTROL", "CONTROL", "CONTROL", "USER_DEFINED", "UNUSED"]
    assert len(types) == 288


def test_special_ids_from_config_alone(tmp_path):
    write_checkpoint(tmp_path, eos_token_id=258)
    (tmp_path / "tokenizer_config.json").unlink()
    fields = tokenizer_fields(tmp_path)
    assert (fields["bos_token_id"], fields["eos_token_id"], fields["add_bos_token"]) == (258, 258, False)


def test_bos_that_must_be_added_is_never_guessed(tmp_path):
    write_checkpoint(tmp_path)
    edit_json(tmp_path / "tokenizer_config.json", bos_token=" <s> ", add_bos_token=True)
    with pytest.raises(otherarch.ConversionError, match="Set bos_token"):
        tokenizer_fields(tmp_path)


def test_chat_templates(tmp_path):
    write_checkpoint(tmp_path)
    assert "chat_template" not in tokenizer_fields(tmp_path)

    edit_json(tmp_path / "tokenizer_config.json", chat_template="in config")
    assert tokenizer_fields(tmp_path)["chat_template"] == "in config"

    named = [{"name": "tool_use", "template": "tools"}, {"name": "default", "template": "plain"}]
    edit_json(tmp_path / "tokenizer_config.json", chat_template=named)
    fields = tokenizer_fields(tmp_path)
    assert (fields["chat_template"], fields["chat_template.tool_use"]) == ("plain", "tools")

    (tmp_path / "chat_template.jinja").write_bytes("\ufeffown\r\nfilé".encode())
    assert tokenizer_fields(tmp_path)["chat_template"] == "own\nfilé"
