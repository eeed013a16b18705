"""Old files without a reference model: their blocks, their damage, and their way through --model."""

import struct
import tracemalloc
from dataclasses import replace

import gguf
import numpy as np
import pytest

import otherarch
from kcpp._errors import ModelError
from kcpp.models import inspect_gguf, resolve
from kcpp.server.admin_folder import AdminFolder
from otherarch._legacy._blocks import Generation, modernize
from tests.otherarch.old_files import (
    BYTE_PAIR_TOKENS,
    LLAMA_TOKENS,
    RWKV_TYPE_IDS,
    OldModel,
    encode,
    old_llama,
    random_llama_tensors,
    write_gguf_v1,
    write_in_parts,
)

CONTAINERS = {"P": "ggml", "A": "ggml", "B": "ggjt2", "C": "ggjt3"}
CURRENT_TYPES = ["Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0"]
STORED_FORMS = [
    *((name, generation) for name in CURRENT_TYPES for generation in "ABC"),
    *(("Q4_0", "P"), ("Q4_1", "P"), ("Q4_2", "A"), ("Q4_3", "A"), ("F16", "A")),
]


@pytest.fixture
def llama():
    return old_llama(random_llama_tensors())


def convert(path, **options):
    output = path.parent / "out" / "model.gguf"
    output.parent.mkdir(exist_ok=True)
    otherarch.convert_legacy(path, output, **options)
    return output


def tensors_of(path):
    return {tensor.name: tensor for tensor in gguf.GGUFReader(path).tensors}


def refusal(path, **options):
    with pytest.raises(otherarch.ConversionError) as caught:
        convert(path, **options)
    assert not list((path.parent / "out").iterdir())
    assert "\n" not in str(caught.value)
    return str(caught.value)


def peak_memory(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_block_written_out_by_hand():
    adjacent = np.frombuffer(bytes.fromhex("0000803F 1032547698BADCFE EFCDAB8967452301"), np.uint8)[None]
    modern = modernize(adjacent, "Q4_0", Generation.ADJACENT)
    assert modern.tobytes() == bytes.fromhex("003C F0E1D2C3B4A59687 78695A4B3C2D1E0F")
    assert gguf.dequantize(modern, gguf.GGMLQuantizationType.Q4_0).tolist() == [[*range(-8, 8), *range(7, -9, -1)]]


@pytest.mark.parametrize(("type_name", "generation"), STORED_FORMS)
def test_each_type_in_each_generation(tmp_path, type_name, generation):
    old = old_llama(random_llama_tensors(), CONTAINERS[generation])
    path = convert(old.write(tmp_path / "old.bin", type_name, generation))
    tensor = tensors_of(path)["blk.0.ffn_down.weight"]
    expected = encode(old.tensors["layers.0.feed_forward.w2.weight"], type_name, generation)[1]
    is_withdrawn = type_name in ("Q4_2", "Q4_3")
    assert tensor.tensor_type.name == ("Q8_0" if is_withdrawn else type_name)
    assert (
        gguf.GGUFReader(path).fields["general.file_type"].contents()
        == gguf.LlamaFileType[f"MOSTLY_{tensor.tensor_type.name}"]
    )
    error = np.linalg.norm(gguf.dequantize(tensor.data, tensor.tensor_type) - expected) / np.linalg.norm(expected)
    assert error < (0.01 if is_withdrawn else 0.001)


@pytest.mark.parametrize(("type_id", "block_bytes"), [(10, 84), (11, 110), (12, 144), (13, 176), (14, 210)])
def test_k_quants_are_copied(tmp_path, type_id, block_bytes):
    old = old_llama(random_llama_tensors(inner=256), file_type=15)
    data = np.random.default_rng(0).bytes(64 * block_bytes)
    old.tensors["layers.0.feed_forward.w2.weight"] = (type_id, (64, 256), data)
    path = convert(old.write(tmp_path / "old.bin"))
    tensor = tensors_of(path)["blk.0.ffn_down.weight"]
    assert (tensor.tensor_type, tensor.data.tobytes()) == (type_id, data)
    assert gguf.GGUFReader(path).fields["general.file_type"].contents() == gguf.LlamaFileType.MOSTLY_Q4_K_M


def test_another_type_can_be_asked_for(tmp_path, llama):
    tensor = tensors_of(convert(llama.write(tmp_path / "old.bin", "F16"), output_type="Q8_0"))["output.weight"]
    assert tensor.tensor_type.name == "Q8_0"
    assert np.abs(gguf.dequantize(tensor.data, tensor.tensor_type) - llama.tensors["output.weight"]).max() < 0.005


def test_the_first_gpt4all_lacks_its_last_token(tmp_path):
    old = old_llama(random_llama_tensors(len(LLAMA_TOKENS) + 1), "ggml")
    fields = gguf.GGUFReader(convert(old.write(tmp_path / "old.bin"))).fields
    assert fields["tokenizer.ggml.token_type"].contents()[-2:] == [gguf.TokenType.NORMAL, gguf.TokenType.UNUSED]


def test_memory_is_less_than_one_large_tensor(tmp_path, llama):
    convert(llama.write(tmp_path / "small.bin"))  # so that imports are not counted
    rows, row = 1 << 19, encode(np.ones((1, 64), np.float32), "Q4_0", "A")[0]
    large = old_llama(random_llama_tensors(), "ggjt1")
    for part in "13":
        large.tensors[f"layers.0.feed_forward.w{part}.weight"] = (2, (rows, 64), row * rows)
    large.tensors["layers.0.feed_forward.w2.weight"] = (2, (64, rows), row * rows)
    path = large.write(tmp_path / "large.bin")
    assert peak_memory(lambda: convert(path)) < len(row) * rows / 2


def small_gguf_v1(path):
    values = {"general.architecture": "llama", "tokenizer.ggml.model": "llama", "tokenizer.ggml.tokens": ["a", "b"]}
    return write_gguf_v1(path, values, {"token_embd.weight": (0, (2, 32), bytes(256))})


@pytest.fixture(params=["ggml", "ggjt3", "gguf"])
def whole_file(request, tmp_path):
    if request.param == "gguf":
        return small_gguf_v1(tmp_path / "old.bin")
    return old_llama(random_llama_tensors(), request.param).write(
        tmp_path / "old.bin", "Q4_0", "A" if request.param == "ggml" else "C"
    )


def test_a_file_cut_anywhere_is_called_incomplete(whole_file):
    data = whole_file.read_bytes()
    for length in {*range(8, 60), *np.geomspace(60, len(data) - 1, 40).astype(int)}:
        whole_file.write_bytes(data[:length])
        assert "incomplete" in (message := refusal(whole_file)), length
        assert message.endswith("Download the model again.")


def test_no_wrong_word_crashes_it_or_takes_much_memory(whole_file):
    data = whole_file.read_bytes()
    first_tensor = max(data.find(b"tok_embeddings"), data.find(b"token_embd"))
    refused = 0

    def try_all():
        nonlocal refused
        for place in (*range(4, 48, 4), *range(first_tensor - 20, first_tensor + 32, 4)):
            for word in (0, 0x00FFFFFF, 0xFFFFFFFF):
                whole_file.write_bytes(data[:place] + struct.pack("<I", word) + data[place + 4 :])
                try:
                    convert(whole_file)
                except otherarch.ConversionError:
                    refused += 1

    convert(whole_file)
    assert peak_memory(try_all) < 8 << 20
    assert refused > 30


@pytest.mark.parametrize(
    ("name", "tensor", "message"),
    [
        ("norm.weight", None, "it lacks the tensor norm.weight"),
        ("norm.weight", np.ones(32, np.float32), "norm.weight has the shape [32], but the header implies [64]"),
        ("norm.weight", np.full(64, np.nan, np.float32), "norm.weight hold NaN or infinity"),
        ("output.weight", (1, (288, 64), b"\0\x7c" * 288 * 64), "output.weight hold NaN or infinity"),
        ("output.weight", (2, (288, 64), b"\0\x7c" * 288 * 18), "output.weight hold NaN or infinity"),
        ("output.weight", (2, (288, 48), b""), "the rows of output.weight are not whole blocks of Q4_0"),
        ("output.weight", (77, (288, 64), b""), "the unknown type 77"),
        ("norm.bias", np.ones(64, np.float32), "it holds the tensor norm.bias"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_tensor(tmp_path, llama, name, tensor, message):
    tensors = {key: value for key, value in (llama.tensors | {name: tensor}).items() if value is not None}
    assert message in refusal(replace(llama, tensors=tensors).write(tmp_path / "old.bin"))


def test_repeated_tensor(tmp_path, llama):
    llama.tensors["nor_.weight"] = llama.tensors["norm.weight"]
    path = llama.write(tmp_path / "old.bin")
    path.write_bytes(path.read_bytes().replace(b"nor_.", b"norm."))
    assert "it holds norm.weight twice" in refusal(path)


def rwkv_with(name, tensor):
    return OldModel(b"fmgg", [101, 100, 64, 1, 0], [], {name: tensor}, type_ids=RWKV_TYPE_IDS)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (OldModel(b"lmgg", [51865, 1500, 384, 6, 4, 448, 384, 6, 4, 80, 1], [], {}), "it is a Whisper model"),
        (OldModel(b"lmgg", [0xFFFFFFF] * 20, [], {}), "not one of these: LLaMA, GPT-2, GPT-J, GPT-NeoX, MPT"),
        (OldModel(b"ccgg", [10], [], {}), "a Falcon model in the GGCC format"),
        (OldModel(b"algg", [1], [], {}), "a LoRA adapter from before GGUF"),
        (OldModel(b"tjgg", [4], [], {}), "ggjt version 4, is unknown"),
        (rwkv_with("blocks.0.att.ln_x.weight", np.ones(64, np.float32)), "it is RWKV-5"),
        (rwkv_with("blocks.0.att.time_maa_x", np.ones(64, np.float32)), "it is RWKV-6"),
        (rwkv_with("head.weight", (4, (100, 64), b"")), "quantized as Q4_1_O"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_kinds_are_named(tmp_path, model, message):
    assert message in refusal(model.write(tmp_path / "old.bin"))


def test_wrong_forced_version(tmp_path, llama):
    path = llama.write(tmp_path / "old.bin", "Q4_0")
    assert "it is not of version 3" in refusal(path, forced_version=3)
    assert "it is LLaMA, whose versions are 1, 2, 3, 4, 5, not 104" in refusal(path, forced_version=104)


def test_missing_and_foreign_parts(tmp_path, llama):
    path = write_in_parts(llama, tmp_path / "old.bin", 2)
    llama.write(tmp_path / "old.bin.1")
    assert "old.bin.1 is incomplete, or a part of another model" in refusal(path)
    (tmp_path / "old.bin.1").unlink()
    assert "old.bin.1 is missing. The model has 2 parts" in refusal(path)


def test_a_part_of_a_fine_tune_of_the_same_model(tmp_path, llama):
    tuned = replace(llama, tensors=llama.tensors | {"norm.weight": llama.tensors["norm.weight"] * 2})
    write_in_parts(tuned, tmp_path / "old.bin", 2)
    write_in_parts(llama, tmp_path / "base.bin", 2).replace(tmp_path / "old.bin")
    assert "old.bin.1 is incomplete, or a part of another model" in refusal(tmp_path / "old.bin")


def test_a_later_part_names_the_first_if_that_is_missing(tmp_path, llama):
    write_in_parts(llama, tmp_path / "old.bin", 2).unlink()
    with pytest.raises(ModelError, match=r"old\.bin is missing\. The model has 2 parts"):
        resolve(str(tmp_path / "old.bin.1"))


def test_a_second_download_of_the_same_name_is_no_part(tmp_path, llama):
    llama.write(tmp_path / "ggml-model.bin", "Q4_0")
    second = llama.write(tmp_path / "ggml-model.bin.1", "Q8_0")
    assert tensors_of(resolve(str(second)).path)["output.weight"].tensor_type.name == "Q8_0"


def test_a_llama_with_another_kind_of_vocabulary(tmp_path):
    old = old_llama(random_llama_tensors(), tokens=BYTE_PAIR_TOKENS)
    assert "its vocabulary is not laid out as LLaMA's" in refusal(old.write(tmp_path / "old.bin"))


def test_the_original_is_never_the_destination(tmp_path):
    path = small_gguf_v1(tmp_path / "old.gguf")
    before = path.read_bytes()
    with pytest.raises(otherarch.ConversionError, match="is the original"):
        otherarch.convert_legacy(path, path)
    assert path.read_bytes() == before


def test_resolve_converts_once_and_leaves_the_original(tmp_path, llama):
    path = write_in_parts(llama, tmp_path / "alpaca.bin", 2)
    before = {each: each.read_bytes() for each in tmp_path.iterdir()}
    reports = []
    model = resolve(str(path), reports.append)
    assert (model.name, reports[-1].action, reports[-1].done) == ("alpaca", "Converting", reports[-1].total)
    assert resolve(f"{path}.1", pytest.fail) == model
    assert {each: each.read_bytes() for each in tmp_path.iterdir()} == before

    (tmp_path / "alpaca.bin.1").write_bytes(before[path][:5000])
    with pytest.raises(ModelError, match=r"Cannot convert .*alpaca\.bin: alpaca\.bin\.1 is incomplete"):
        resolve(str(path))


def test_resolve_converts_gguf_version_1(tmp_path):
    assert resolve(str(small_gguf_v1(tmp_path / "old.gguf"))).path.read_bytes().startswith(b"GGUF\3")


def test_an_old_file_where_only_gguf_will_do(tmp_path, llama):
    with pytest.raises(ModelError, match="is in an old format, which only --model reads"):
        inspect_gguf(llama.write(tmp_path / "old.bin"))


def test_old_files_can_be_swapped_in(tmp_path, llama):
    llama.write(tmp_path / "alpaca.bin")
    (tmp_path / "pytorch_model.bin").write_bytes(b"PK\3\4")
    assert AdminFolder(str(tmp_path)).names() == ["alpaca.bin", "initial_model", "unload_model"]
