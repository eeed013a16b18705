"""Run by the build: turns expose.h into a module that cffi imports without parsing C."""

import re
import sys
from pathlib import Path

import cffi


def declarations_in(header: str) -> str:
    """The header less what cffi cannot read: the C++ guard, preprocessor lines and the export marker."""
    header = re.sub(r"#ifdef __cplusplus\n.*?#endif\n", "", header, flags=re.DOTALL)
    return re.sub(r"^#.*$|\bKCPP_API\b", "", header, flags=re.MULTILINE)


def main(header: str, output: str) -> None:
    builder = cffi.FFI()
    builder.cdef(declarations_in(Path(header).read_text(encoding="utf-8")))
    builder.set_source(Path(output).stem, None)
    builder.emit_python_code(output)
    # cffi leaves an unchanged file alone, and the build would then run this step every time.
    Path(output).touch()


if __name__ == "__main__":
    main(*sys.argv[1:])
