"""Writes a model as GGUF, quantizing a run of rows at a time."""

import math
import os
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType as TensorType

from otherarch._constants import VERSION
from otherarch._errors import GET_IT_AGAIN, ConversionError
from otherarch._model import Model, Tensor

_Plan = list[tuple[Tensor, TensorType]]


def write_gguf(
    model: Model, destination: Path, output_type: str, on_progress: Callable[[int, int], None] | None
) -> None:
    plan = _choose_types(model, TensorType[output_type])
    partial = destination.with_name(f"{destination.name}.{uuid.uuid4().hex[:8]}.part")
    try:
        _write_header(partial, model, plan, destination.stem, output_type)
        _append_tensors(partial, plan, on_progress or (lambda _done, _total: None))
        partial.replace(destination)
    finally:
        partial.unlink(missing_ok=True)


def _choose_types(model: Model, wanted: TensorType) -> _Plan:
    names = {tensor.name for tensor in model.tensors}
    output_layer = "output.weight" if "output.weight" in names else "token_embd.weight"

    def choose(tensor: Tensor) -> TensorType:
        if len(tensor.shape) == 1:  # llama.cpp computes with norms and biases only in F32
            return TensorType.F32
        if tensor.shape[-1] % gguf.GGML_QUANT_SIZES[wanted][0]:
            return TensorType.F16
        if wanted == TensorType.Q4_0 and tensor.name == output_layer:  # its errors go straight into the logits
            return TensorType.Q8_0
        return wanted

    return [(tensor, choose(tensor)) for tensor in model.tensors]


def _byte_size(tensor: Tensor, tensor_type: TensorType) -> int:
    return math.prod(gguf.quant_shape_to_byte_shape(tensor.shape, tensor_type))


def _write_header(path: Path, model: Model, plan: _Plan, name: str, output_type: str) -> None:
    writer = gguf.GGUFWriter(path, model.architecture)
    try:
        writer.add_name(name)
        writer.add_file_type(gguf.LlamaFileType["ALL_F32" if output_type == "F32" else f"MOSTLY_{output_type}"])
        writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
        writer.add_uint32("otherarch.version", VERSION)
        for metadata in model.metadata:
            metadata.add_to(writer)
        for tensor, tensor_type in plan:
            size = _byte_size(tensor, tensor_type)
            writer.add_tensor_info(tensor.name, tensor.shape, np.dtype(np.float32), size, tensor_type)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
    finally:
        writer.close()


def _append_tensors(path: Path, plan: _Plan, on_progress: Callable[[int, int], None]) -> None:
    # GGUFWriter takes only whole tensors, and a large model's embedding is gigabytes in float32.
    done, total = 0, sum(_byte_size(*entry) for entry in plan)
    on_progress(done, total)
    with path.open("ab") as file:

        def align() -> None:
            file.write(bytes(-file.tell() % gguf.GGUF_DEFAULT_ALIGNMENT))

        align()
        for tensor, tensor_type in plan:
            for data in _encode(tensor, tensor_type):
                done += file.write(data)
                on_progress(done, total)
            align()
        file.flush()
        os.fsync(file.fileno())


def _encode(tensor: Tensor, tensor_type: TensorType) -> Iterator[bytes]:
    for rows in tensor.read():
        if not np.isfinite(rows).all():
            raise ConversionError(f"the weights of {tensor.name} hold NaN or infinity. {GET_IT_AGAIN}")
        if tensor_type == TensorType.F16 and np.abs(rows).max() > np.finfo(np.float16).max:
            raise ConversionError(f"the weights of {tensor.name} are too large for F16. Convert to BF16 instead.")
        yield gguf.quantize(rows, tensor_type).tobytes()
