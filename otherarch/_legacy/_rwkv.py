"""RWKV-4 from rwkv.cpp's format. llama.cpp has no graph for it, so only kcpp's own runner reads the result."""

import ast
from importlib.resources import files

import gguf
from gguf import TokenType

from otherarch._constants import WORLD_VOCABULARY
from otherarch._errors import GET_A_GGUF, ConversionError
from otherarch._legacy._container import OldFile
from otherarch._legacy._sizes import Sizes
from otherarch._legacy._vocabulary import NEOX, shipped_vocabulary, tokenizer_beside, without_repeats
from otherarch._model import Metadata, Model

_PILE_TOKENS, _WORLD_TOKENS = 50277, 65536
# No file says what it was trained on. The later models reached this, and the state has no limit of its own.
_CONTEXT = 8192
# By a tensor that no earlier generation has.
_LATER_GENERATIONS = {"x_r": 7, "x_rwkvag": 7, "time_maa_x": 6, "ln_x.weight": 5}


def read_rwkv(old: OldFile) -> Model:
    header, stock = old.header, old.stock()
    for name, generation in _LATER_GENERATIONS.items():
        if f"blocks.0.att.{name}" in stock:
            next_step = "Use an RWKV-4 model, or a GGUF of RWKV-6 or 7." if generation == 5 else GET_A_GGUF
            raise ConversionError(f"it is RWKV-{generation}, and only RWKV-4 is read in this format. {next_step}")
    width, inner = header.width, stock.shape_of("blocks.0.ffn.key.weight")[0]
    vector, square, table = (width,), (width, width), (header.vocabulary, width)
    layer_parts = (
        *((f"ln1.{end}", f"attn_norm.{end}", vector) for end in ("weight", "bias")),
        *((f"att.time_mix_{part}", f"time_mix_lerp_{part}.weight", vector) for part in "kvr"),
        *((f"att.time_{part}", f"time_mix_{part}.weight", vector) for part in ("first", "decay")),
        *((f"att.{part}.weight", f"time_mix_{part}.weight", square) for part in ("key", "value", "receptance")),
        ("att.output.weight", "time_mix_output.weight", square),
        *((f"ln2.{end}", f"attn_norm_2.{end}", vector) for end in ("weight", "bias")),
        *((f"ffn.time_mix_{part}", f"channel_mix_lerp_{part}.weight", vector) for part in "kr"),
        ("ffn.key.weight", "channel_mix_key.weight", (inner, width)),
        ("ffn.value.weight", "channel_mix_value.weight", (width, inner)),
        ("ffn.receptance.weight", "channel_mix_receptance.weight", square),
    )
    tensors = [
        stock.take("emb.weight", *table).named("token_embd.weight"),
        *(stock.take(f"blocks.0.ln0.{end}", width).named(f"token_embd_norm.{end}") for end in ("weight", "bias")),
        *(
            stock.take(f"blocks.{layer}.{stored}", *shape).named(f"blk.{layer}.{name}")
            for layer in range(header.layers)
            for stored, name, shape in layer_parts
        ),
        *(stock.take(f"ln_out.{end}", width).named(f"output_norm.{end}") for end in ("weight", "bias")),
        stock.take("head.weight", *table).named("output.weight"),
    ]
    stock.check_all_taken()
    return Model("rwkv4", [Sizes(old, inner, {"context_length": _CONTEXT}), _vocabulary(old)], tensors)


def _vocabulary(old: OldFile) -> Metadata:
    """These files hold none, so its size has to say which one it is."""
    size = old.header.vocabulary
    if size == _WORLD_TOKENS:
        return _WorldVocabulary()
    if size == _PILE_TOKENS:
        return shipped_vocabulary(NEOX).resized(size).vocabulary()
    beside = tokenizer_beside(old.path.parent)
    if beside is None or len(beside.tokens) > size:
        raise ConversionError(
            f"it has {size:,} tokens, so its vocabulary is neither the Pile's nor World. "
            "Put the model's tokenizer.json beside it."
        )
    return beside.resized(size).vocabulary()


class _WorldVocabulary:
    """Bytes and words, matched longest first. The list comes with RWKV's own package."""

    def add_to(self, writer: gguf.GGUFWriter) -> None:
        package, name = WORLD_VOCABULARY
        entries = [("<s>", TokenType.CONTROL)] + [("", TokenType.UNUSED)] * (_WORLD_TOKENS - 1)
        for line in (files(package) / name).read_bytes().splitlines():
            token, _, rest = line.decode().partition(" ")
            text = ast.literal_eval(rest.rpartition(" ")[0])
            data = text.encode() if isinstance(text, str) else text
            entries[int(token)] = (repr(data)[2:-1], TokenType.NORMAL)  # escaped, as llama.cpp expects
        texts, types = without_repeats(entries)
        writer.add_tokenizer_model("rwkv")
        writer.add_token_list(texts)
        writer.add_token_types(types)
        writer.add_bos_token_id(0)
        writer.add_eos_token_id(0)
