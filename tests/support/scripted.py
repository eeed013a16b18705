"""Model files for the scripted build of the adapter. tests/native/scripted/script.h says what such a model replies."""

from pathlib import Path

import gguf

from kcpp.engine.values import MemoryKind

BUILD = Path(__file__).resolve().parents[2] / "build"
SCRIPTED_LIBRARY = BUILD / "adapter" / "libkcpp_scripted.so"


def scripted_model(folder, kind=MemoryKind.REWINDABLE, microseconds_per_token=2000, microseconds_per_step=0):
    path = folder / "scripted.gguf"
    writer = gguf.GGUFWriter(path, "scripted")
    writer.add_uint32("scripted.memory_kind", kind.value)
    writer.add_uint32("scripted.microseconds_per_token", microseconds_per_token)
    writer.add_uint32("scripted.microseconds_per_step", microseconds_per_step)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return path
