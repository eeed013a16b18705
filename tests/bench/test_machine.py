import numpy as np
import pytest
from gguf import GGUFWriter

from bench.machine import weight_bytes_per_token


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        ({"token_embd.weight": 1024, "blk.0.ffn_up.weight": 64}, 1088),
        ({"token_embd.weight": 1024, "output.weight": 512, "blk.0.ffn_up.weight": 64}, 576),
        ({"token_embd.weight": 1024, "blk.0.ffn_up_exps.weight": 256}, 1088),
    ],
    ids=["tied embeddings", "own output layer", "two of eight experts"],
)
def test_a_token_is_charged_only_the_weights_it_reads(tmp_path, sizes, expected):
    writer = GGUFWriter(tmp_path / "model.gguf", "llama")
    writer.add_expert_count(8)
    writer.add_expert_used_count(2)
    for name, size in sizes.items():
        writer.add_tensor(name, np.zeros(size // 4, dtype=np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    assert weight_bytes_per_token(tmp_path / "model.gguf") == expected
