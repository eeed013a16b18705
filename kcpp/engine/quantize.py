"""llama.cpp's quantizer. It cannot be stopped and may abort, so call it through `inquire`."""

import os
from pathlib import Path

from kcpp.engine.library import Library

# Those that need no importance matrix.
FILE_TYPES = (
    *("Q2_K", "Q3_K_S", "Q3_K_M", "Q3_K_L", "IQ4_XS", "IQ4_NL", "Q4_0", "Q4_1", "Q4_K_S", "Q4_K_M"),
    *("Q5_0", "Q5_1", "Q5_K_S", "Q5_K_M", "Q6_K", "Q8_0", "F16", "BF16", "F32"),
)


def quantize(source: Path, destination: Path, type_name: str, threads: int) -> None:
    from gguf import LlamaFileType  # every start imports this module, for the names above

    file_type = LlamaFileType["ALL_F32" if type_name == "F32" else f"MOSTLY_{type_name}"]
    library = Library()
    keep: list[object] = []
    paths = library.text_fields(keep, source=os.fsencode(source), destination=os.fsencode(destination))
    options = library.struct("kcpp_quantize_options", file_type=file_type, threads=threads, **paths)
    library.call(library.c.kcpp_quantize, options)
