"""llama.cpp's C interface through ctypes. It mirrors the pinned llama.h, from which the build generates it.

When a new pin drops or changes a function, the old form stays here, and `pinned` has the header exactly as it is.
"""

from kcpp.libllama._binding import address_of as address_of

# isort: split
# Only now, so that a tree that is not built says so.
import kcpp.engine._native.llama_h as _generated
from kcpp.engine._native.llama_h import *  # noqa: F403
from kcpp.libllama._former import *  # noqa: F403

pinned = _generated
