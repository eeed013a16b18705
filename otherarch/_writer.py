"""Writes a model as GGUF, quantizing a run of rows at a time."""

import math
import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType as TensorType

from otherarch._constants import AS_STORED, VERSION
from otherarch._errors import GET_IT_AGAIN, ConversionError
from otherarch._files import projector_path, whole_or_absent
from otherarch._model import Model, Tensor

_Plan = list[tuple[Tensor, TensorType]]


def write_gguf(
    model: Model, destination: Path, output_type: str, on_progress: Callable[[int, int], None] | None
) -> None:
    """The projector gets its name first, so a model's file never exists without it."""
    files = [(model, destination, output_type)]
    if model.projector:
        # An encoder is small, and suffers from few bits far more than the model that it serves.
        files.append((model.projector, projector_path(destination), "F32" if output_type == "F32" else "F16"))
    plans = [_choose_types(part, part_type) for part, _, part_type in files]
    done, total = 0, sum(_byte_size(*entry) for plan in plans for entry in plan)

    def advance(size: int) -> None:
        nonlocal done
        done += size
        if on_progress:
            on_progress(done, total)

    advance(0)
    with ExitStack() as stack:
        for (part, path, part_type), plan in zip(files, plans, strict=True):
            partial = stack.enter_context(whole_or_absent(path))
            _write_header(partial, part, plan, destination.stem, part_type)
            _append_tensors(partial, plan, advance)


def _choose_types(model: Model, output_type: str) -> _Plan:
    names = {tensor.name for tensor in model.tensors}
    output_layer = "output.weight" if "output.weight" in names else "token_embd.weight"

    def choose(tensor: Tensor) -> TensorType:
        if tensor.required_type is not None:
            return tensor.required_type
        if len(tensor.shape) == 1:  # llama.cpp computes with norms and biases only in F32
            return TensorType.F32
        if output_type == AS_STORED:
            return tensor.encoded.type if tensor.encoded else TensorType.F32
        wanted = TensorType[output_type]
        block = gguf.GGML_QUANT_SIZES[wanted][0]
        if tensor.shape[-1] % block or (tensor.is_delicate and block > 1):
            return TensorType.F16
        if wanted == TensorType.Q4_0 and tensor.name == output_layer:  # its errors go straight into the logits
            return TensorType.Q8_0
        return wanted

    return [(tensor, choose(tensor)) for tensor in model.tensors]


def _byte_size(tensor: Tensor, tensor_type: TensorType) -> int:
    return math.prod(gguf.quant_shape_to_byte_shape(tensor.shape, tensor_type))


def _file_type(model: Model, plan: _Plan, output_type: str) -> int:
    if output_type == AS_STORED:
        if model.file_type is not None:
            return model.file_type
        counts = Counter(tensor_type.name for tensor, tensor_type in plan if len(tensor.shape) > 1)
        output_type = max(counts, key=counts.__getitem__, default="F32")
    names = (f"MOSTLY_{output_type}", f"MOSTLY_{output_type}_S", "ALL_F32")
    return next(gguf.LlamaFileType[name] for name in names if name in gguf.LlamaFileType.__members__)


def _write_header(path: Path, model: Model, plan: _Plan, name: str, output_type: str) -> None:
    writer = gguf.GGUFWriter(path, model.architecture)
    try:
        writer.add_name(name)
        writer.add_file_type(_file_type(model, plan, output_type))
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


def _append_tensors(path: Path, plan: _Plan, advance: Callable[[int], None]) -> None:
    # GGUFWriter takes only whole tensors, and a large model's embedding is gigabytes in float32.
    with path.open("ab") as file:

        def align() -> None:
            file.write(bytes(-file.tell() % gguf.GGUF_DEFAULT_ALIGNMENT))

        align()
        for tensor, tensor_type in plan:
            for data in _encode(tensor, tensor_type):
                advance(file.write(data))
            align()
        file.flush()
        os.fsync(file.fileno())


def _encode(tensor: Tensor, tensor_type: TensorType) -> Iterator[bytes]:
    if tensor.encoded and tensor.encoded.type == tensor_type:
        yield from (rows.tobytes() for rows in tensor.encoded.read())
        return
    for rows in tensor.read():
        if not np.isfinite(rows).all():
            raise ConversionError(f"the weights of {tensor.name} hold NaN or infinity. {GET_IT_AGAIN}")
        if tensor_type == TensorType.F16 and np.abs(rows).max() > np.finfo(np.float16).max:
            raise ConversionError(f"the weights of {tensor.name} are too large for F16. Convert to BF16 instead.")
        yield gguf.quantize(rows, tensor_type).tobytes()
