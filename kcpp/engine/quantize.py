"""llama.cpp's quantizer. It cannot be stopped and may abort, so call it through `inquire`."""

import os
from pathlib import Path

from kcpp.engine.library import Library

# Those that need no importance matrix, with GGUF's number for each.
FILE_TYPES = {
    **{"Q2_K": 10, "Q3_K_S": 11, "Q3_K_M": 12, "Q3_K_L": 13, "IQ4_XS": 30, "IQ4_NL": 25},
    **{"Q4_0": 2, "Q4_1": 3, "Q4_K_S": 14, "Q4_K_M": 15, "Q5_0": 8, "Q5_1": 9, "Q5_K_S": 16, "Q5_K_M": 17},
    **{"Q6_K": 18, "Q8_0": 7, "F16": 1, "BF16": 32, "F32": 0},
}


def quantize(source: Path, destination: Path, type_name: str, threads: int) -> None:
    library = Library()
    keep: list[object] = []
    paths = library.text_fields(keep, source=os.fsencode(source), destination=os.fsencode(destination))
    options = library.struct("kcpp_quantize_options", file_type=FILE_TYPES[type_name], threads=threads, **paths)
    library.call(library.c.kcpp_quantize, options)
