"""Names the CPU, and measures the two sides of the limit on writing: bandwidth and bytes a token."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from gguf import GGUFReader

from kcpp.engine.machine import cpu_name as cpu_name

PROBE_BYTES = 1 << 30  # far more than a CPU's caches hold
PROBE_PASSES = 8


def memory_bytes_per_second(threads: int) -> float:
    """The best of several passes. numpy's maximum is vectorized and releases the GIL, so memory sets its pace."""
    buffer = np.ones(PROBE_BYTES // 4, dtype=np.int32)
    parts = np.array_split(buffer, threads)
    passes = []
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(PROBE_PASSES):
            started = time.perf_counter()
            list(pool.map(np.max, parts))
            passes.append(time.perf_counter() - started)
    return buffer.nbytes / min(passes)


def weight_bytes_per_token(model: Path) -> int:
    reader = GGUFReader(model)
    sizes = {tensor.name: int(tensor.n_bytes) for tensor in reader.tensors}
    if "output.weight" in sizes:  # otherwise the embeddings are the output layer too, and are read whole
        sizes.pop("token_embd.weight", None)
    architecture = reader.fields["general.architecture"].contents()
    used, total = (reader.get_field(f"{architecture}.{key}") for key in ("expert_used_count", "expert_count"))
    expert_share = used.contents() / total.contents() if used and total and total.contents() else 1
    return round(sum(size * (expert_share if "_exps." in name else 1) for name, size in sizes.items()))


def cache_bytes_per_token(model: Path) -> int:
    """With an F16 cache, for a model whose layers all have their own key and value matrices."""
    matrices = (".attn_k.weight", ".attn_v.weight")
    return sum(2 * int(tensor.shape[1]) for tensor in GGUFReader(model).tensors if tensor.name.endswith(matrices))
