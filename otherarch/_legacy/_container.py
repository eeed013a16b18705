"""A file from before GGUF is a header, a vocabulary and tensor records up to its end.

Five families share one magic number and have different headers. A family is recognised by its structure: its header
and vocabulary must lead exactly to a record with one of its names. Sizes would mislead for unusual models.
"""

import math
from dataclasses import dataclass, field, replace
from pathlib import Path

from otherarch._errors import GET_A_GGUF, GET_IT_AGAIN, ConversionError
from otherarch._legacy._blocks import PLANAR_TYPES, Generation, plausible_scales
from otherarch._legacy._cursor import Cursor, CutShortError
from otherarch._legacy._records import Record, Stock

_LONGEST_TOKEN, _LONGEST_NAME, _MOST_TOKENS = 4096, 256, 1 << 20
_K_TYPES = ["Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K"]
TENSOR_TYPES = ["F32", "F16", "Q4_0", "Q4_1", "Q4_2", "Q4_3", "Q5_0", "Q5_1", "Q8_0", "Q8_1", *_K_TYPES]
_RWKV_TYPES = ["F32", "F16", "Q4_0", "Q4_1", "Q4_1_O", "Q4_2", "Q4_3", "Q5_0", "Q5_1", "Q8_0"]
_UNREADABLE_TYPES = ("Q4_1_O", "Q8_1")


@dataclass(frozen=True)
class Header:
    vocabulary: int
    width: int
    layers: int
    file_type: int
    heads: int = 1
    context: int = 2048
    rotary: int = 0
    parallel: int | None = None
    alibi: float = 0.0
    clip: float = 0.0


@dataclass(frozen=True)
class _Layout:
    family: str
    words: str  # fields of Header. "count" repeats the vocabulary's size, and "_" is of no use.
    names: tuple[str, ...]  # how its tensors' names begin
    generation: Generation | None = None  # None: the thousands of file_type say
    has_scores: bool = False
    alignment: int = 1
    absent_tokens: int = 0


_LLAMA = _Layout(
    "LLaMA",
    "vocabulary width _ heads layers _ file_type",
    ("tok_embeddings.", "layers.", "norm.", "output.", "rope."),
    Generation.ADJACENT,
)
_GGJT = replace(_LLAMA, has_scores=True, alignment=32)
_RWKV = _Layout("RWKV", "vocabulary width layers file_type", ("emb.", "blocks.", "ln_out.", "head."))
_GPT = "vocabulary context width heads layers"
_UNVERSIONED = (
    _LLAMA,
    replace(_LLAMA, absent_tokens=1),  # the first GPT4All
    _Layout("GPT-2", f"{_GPT} file_type count", ("model/",)),
    _Layout("GPT-J", f"{_GPT} rotary file_type count", ("transformer.", "lm_head.")),
    _Layout("GPT-NeoX", f"{_GPT} rotary parallel file_type", ("gpt_neox.", "embed_out.")),
    _Layout("GPT-NeoX", f"{_GPT} rotary file_type", ("gpt_neox.", "embed_out.")),
    _Layout("MPT", "width context heads layers vocabulary alibi clip file_type", ("transformer.",)),
)
_VERSIONED = {
    (b"fmgg", 1): replace(_LLAMA, has_scores=True),
    (b"fmgg", 100): replace(_RWKV, generation=Generation.ADJACENT),
    (b"fmgg", 101): replace(_RWKV, generation=Generation.MODERN),
    (b"tjgg", 1): _GGJT,
    (b"tjgg", 2): replace(_GGJT, generation=Generation.SPLIT),
    (b"tjgg", 3): replace(_GGJT, generation=Generation.MODERN),
}
_OTHER_CONTAINERS = {b"ccgg": "a Falcon model in the GGCC format", b"algg": "a LoRA adapter from before GGUF"}
_WHISPER_AUDIO_CONTEXT = 1500


@dataclass
class OldFile:
    path: Path
    family: str
    header: Header
    generation: Generation
    tokens: list[bytes] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)
    records: dict[str, Record] = field(default_factory=dict)

    def stock(self) -> Stock:
        return Stock({name: record.rows() for name, record in self.records.items()})


def read_old_file(path: Path, generation: Generation | None = None) -> OldFile:
    """Reads all but the tensors' data. `generation` overrules the header."""
    with path.open("rb") as file:
        cursor = Cursor(file, path.name)
        magic = cursor.read(4)
        layout, old = _recognise(cursor, path, _candidates(cursor, magic))
        if generation is not None:
            old.generation = generation
        _walk_records(cursor, layout, old)
    if magic == b"lmgg" and old.generation == Generation.ADJACENT and _is_planar(old):
        old.records = {name: replace(each, generation=Generation.PLANAR) for name, each in old.records.items()}
    return old


def _candidates(cursor: Cursor, magic: bytes) -> tuple[_Layout, ...]:
    if magic == b"lmgg":
        return _UNVERSIONED
    if magic in _OTHER_CONTAINERS:
        raise ConversionError(f"it is {_OTHER_CONTAINERS[magic]}, which is not read. Use a GGUF of it.")
    if magic not in (b"fmgg", b"tjgg"):
        raise ConversionError(f"{cursor.name} is not a GGML file. {GET_IT_AGAIN}")
    version = cursor.word()
    if (magic, version) not in _VERSIONED:
        raise ConversionError(f"its format, {magic[::-1].decode()} version {version}, is unknown. {GET_A_GGUF}")
    return (_VERSIONED[magic, version],)


def _recognise(cursor: Cursor, path: Path, layouts: tuple[_Layout, ...]) -> tuple[_Layout, OldFile]:
    start, cut_short = cursor.position, None
    for layout in layouts:
        cursor.seek(start)
        try:
            if old := _read_as(cursor, path, layout):
                return layout, old
        except CutShortError as error:
            cut_short = cut_short or error
    cursor.seek(start)
    if cursor.size > start + 8 and cursor.values("II")[1] == _WHISPER_AUDIO_CONTEXT:
        raise ConversionError("it is a Whisper model, which writes down speech. Give a language model.")
    families = ", ".join(dict.fromkeys(layout.family for layout in layouts))
    raise cut_short or ConversionError(
        f"{path.name} is a GGML file, but its start is damaged, or it is not one of these: {families}. {GET_A_GGUF}"
    )


def _read_as(cursor: Cursor, path: Path, layout: _Layout) -> OldFile | None:
    """None unless the file has this layout. Leaves the cursor at the first record."""
    cursor.section = "header"
    words = {name: cursor.values("f" if name in ("alibi", "clip") else "I")[0] for name in layout.words.split()}
    words.pop("_", None)
    count = words.pop("count", words["vocabulary"])
    header = Header(**words)
    if count != header.vocabulary or not _is_possible(header):
        return None
    generation = layout.generation or Generation(Generation.ADJACENT + header.file_type // 1000)
    old = OldFile(path, layout.family, header, generation)
    cursor.section = "vocabulary"
    for _ in range(0 if layout.family == "RWKV" else count - layout.absent_tokens):
        if (length := cursor.word()) > _LONGEST_TOKEN:
            return None
        old.tokens.append(cursor.read(length))
        if layout.has_scores:
            old.scores.extend(cursor.values("f"))
    old.tokens += [b""] * layout.absent_tokens
    first_record = cursor.position
    cursor.section = "first tensor"
    label = _read_label(cursor)
    cursor.seek(first_record)
    return old if label and label[0].startswith(layout.names) else None


def _is_possible(header: Header) -> bool:
    return (
        min(header.vocabulary, header.width, header.layers, header.heads, header.context) > 0
        and header.vocabulary <= _MOST_TOKENS
        and header.width % header.heads == 0
        and header.file_type < 3000
        and header.parallel in (None, 0, 1)
        and math.isfinite(header.alibi + header.clip)
    )


def _read_label(cursor: Cursor) -> tuple[str, int, tuple[int, ...]] | None:
    """A record's name, type and shape, or None if no record starts here."""
    dimensions, name_length, type_id = cursor.values("III")
    if not (1 <= dimensions <= 4 and 1 <= name_length <= _LONGEST_NAME):
        return None
    shape = cursor.values(f"{dimensions}I")[::-1]
    name = cursor.read(name_length).decode("latin-1")
    return (name, type_id, shape) if all(shape) and name.isascii() and name.isprintable() else None


def _walk_records(cursor: Cursor, layout: _Layout, old: OldFile) -> None:
    while cursor.position < cursor.size:
        cursor.section = "tensors"
        label = _read_label(cursor)
        if label is None:
            raise cursor.damaged("no tensor starts where one should")
        name, type_id, shape = label
        cursor.section = f"tensor {name}"
        cursor.align(layout.alignment)
        shape = tuple(length for length in shape[:-1] if length > 1) + shape[-1:]
        record = Record(name, old.path, cursor.position, _type_name(cursor, old, type_id), old.generation, shape)
        if name in old.records:
            raise cursor.damaged(f"it holds {name} twice")
        if not record.has_whole_blocks:
            raise cursor.damaged(f"the rows of {name} are not whole blocks of {record.type_name}")
        cursor.seek(record.offset + record.size)
        old.records[name] = record


def _type_name(cursor: Cursor, old: OldFile, type_id: int) -> str:
    # The first NeoX converter gave its records the header's numbers, which are one higher for these two.
    if old.family == "GPT-NeoX" and type_id == old.header.file_type and type_id in (5, 6):
        type_id -= 1
    names = _RWKV_TYPES if old.family == "RWKV" else TENSOR_TYPES
    if type_id >= len(names):
        raise cursor.damaged(f"a tensor has the unknown type {type_id}")
    if names[type_id] in _UNREADABLE_TYPES:
        raise ConversionError(f"it is quantized as {names[type_id]}, which is not read. Use another quantization.")
    return names[type_id]


def _is_planar(old: OldFile) -> bool:
    """Only the values tell the first two generations apart."""
    votes = 0
    for record in [each for each in old.records.values() if each.type_name in PLANAR_TYPES][:4]:
        rows = next(record.stored_runs())
        votes += plausible_scales(rows, record.type_name, Generation.PLANAR)
        votes -= plausible_scales(rows, record.type_name, Generation.ADJACENT)
    return votes > 0
