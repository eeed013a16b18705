"""LLaMA in the formats ggml, ggmf and ggjt, whole or in parts."""

import re
from pathlib import Path
from typing import NamedTuple

from otherarch._errors import GET_IT_AGAIN, ConversionError
from otherarch._legacy._blocks import Generation
from otherarch._legacy._container import OldFile, read_old_file
from otherarch._legacy._records import Rows, Stock, joined
from otherarch._legacy._sizes import Sizes
from otherarch._legacy._vocabulary import llama_vocabulary
from otherarch._model import Model

_EMBEDDING = "tok_embeddings.weight"
_CUT_LENGTHWISE = (_EMBEDDING, ".attention.wo.weight", ".feed_forward.w2.weight")
_K_MIXES = range(10, 19)
_CODE_LLAMA_TOKENS = 32016


class _Training(NamedTuple):
    context: int
    epsilon: float
    rope_base: float = 10000.0


def read_llama(old: OldFile) -> Model:
    header, stock = old.header, _all_parts(old)
    width, head_size = header.width, header.width // header.heads
    keys = stock.shape_of("layers.0.attention.wk.weight")[0]
    inner = stock.shape_of("layers.0.feed_forward.w1.weight")[0]
    if head_size % 2 or keys % head_size or width % keys:
        raise ConversionError(f"the head count in its header does not fit its tensors. {GET_IT_AGAIN}")
    layer_parts = (
        ("attention_norm", "attn_norm", (width,)),
        ("attention.wq", "attn_q", (width, width)),
        ("attention.wk", "attn_k", (keys, width)),
        ("attention.wv", "attn_v", (keys, width)),
        ("attention.wo", "attn_output", (width, width)),
        ("ffn_norm", "ffn_norm", (width,)),
        ("feed_forward.w1", "ffn_gate", (inner, width)),
        ("feed_forward.w3", "ffn_up", (inner, width)),
        ("feed_forward.w2", "ffn_down", (width, inner)),
    )
    tensors = [
        stock.take(_EMBEDDING, header.vocabulary, width).named("token_embd.weight"),
        *(
            stock.take(f"layers.{layer}.{stored}.weight", *shape).named(f"blk.{layer}.{name}.weight")
            for layer in range(header.layers)
            for stored, name, shape in layer_parts
        ),
        stock.take("norm.weight", width).named("output_norm.weight"),
        stock.take("output.weight", header.vocabulary, width).named("output.weight"),
    ]
    stock.check_all_taken("rope.freqs")
    training = _guess_training(old, has_grouped_heads=keys < width)
    settings = {
        "context_length": training.context,
        "attention.head_count_kv": keys // head_size,
        "attention.layer_norm_rms_epsilon": training.epsilon,
        "rope.dimension_count": head_size,
        "rope.freq_base": training.rope_base,
    }
    mix = header.file_type if header.file_type in _K_MIXES else None
    return Model("llama", [Sizes(old, inner, settings), llama_vocabulary(old)], tensors, file_type=mix)


def _guess_training(old: OldFile, has_grouped_heads: bool) -> _Training:
    """No file states these. Llama 2 came out in the time of the last format, and mostly has LLaMA's shapes."""
    if old.generation < Generation.MODERN:
        return _Training(2048, 1e-6)
    name = old.path.name.lower()
    if old.header.vocabulary == _CODE_LLAMA_TOKENS or re.search(r"code[-_ ]?llama", name):
        return _Training(16384, 1e-5, 1e6)
    if has_grouped_heads or re.search(r"llama[-_ ]?2(?![\db])|(?<![a-z0-9])l2(?![a-z0-9])", name):
        return _Training(4096, 1e-5)
    return _Training(2048, 5e-6)  # between the two, which suits both


def first_part(numbered: Path) -> Path:
    """NAME, if NAME.1 or the like is a part. wget gives such a name to a whole file too, when NAME is taken."""
    try:
        count = _part_count(read_old_file(numbered))
    except ConversionError:  # of another family, or its conversion will say what is wrong
        return numbered
    return _existing_part(numbered.with_suffix(""), count) if count > 1 else numbered


def _part_count(part: OldFile) -> int:
    return part.header.width // part.stock().shape_of(_EMBEDDING)[-1]


def _existing_part(path: Path, count: int) -> Path:
    if not path.is_file():
        raise ConversionError(f"{path.name} is missing. The model has {count} parts: put them all in one folder.")
    return path


def _all_parts(first: OldFile) -> Stock:
    """Each of NAME, NAME.1 and so on holds every vector, and a slice of every matrix."""
    count = _part_count(first)
    if count <= 1:
        return first.stock()
    parts = [first]
    for number in range(1, count):
        path = _existing_part(first.path.with_name(f"{first.path.name}.{number}"), count)
        parts.append(read_old_file(path, first.generation))
        if _contents(parts[-1]) != _contents(first):
            raise ConversionError(f"{path.name} is incomplete, or a part of another model. {GET_IT_AGAIN}")

    def whole(name: str) -> Rows:
        pieces = [part.records[name].rows() for part in parts]
        return pieces[0] if len(pieces[0].shape) != 2 else joined(pieces, name.endswith(_CUT_LENGTHWISE))

    return Stock({name: whole(name) for name in first.records})


def _contents(part: OldFile) -> object:
    """What all parts have in common. Only the vectors' values tell a fine-tune from its base."""
    vectors = {name: record.rows().whole().tobytes() for name, record in part.records.items() if len(record.shape) == 1}
    return part.header, {name: (record.shape, record.type_name) for name, record in part.records.items()}, vectors
