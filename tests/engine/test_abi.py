"""The C compiler and the generated binding must see expose.h alike."""

import re
import subprocess
from pathlib import Path

import pytest

from kcpp.engine.library import Library
from kcpp.engine.values import FinishReason, MemoryKind

ROOT = Path(__file__).resolve().parents[2]
HEADER = (ROOT / "expose.h").read_text()
STRUCTS = re.findall(r"typedef struct (\w+) \{", HEADER)


@pytest.fixture(scope="module")
def library():
    return Library()


def test_every_struct_and_constant_agrees_with_the_c_compiler(library, tmp_path):
    expected = {name: getattr(library.c, name) for name in re.findall(r"\b(KCPP_\w+) = \d", HEADER)}
    for struct in STRUCTS:
        expected[f"sizeof({struct})"] = library.ffi.sizeof(struct)
        expected[f"_Alignof({struct})"] = library.ffi.alignof(struct)
        for name, field in library.ffi.typeof(struct).fields:
            expected[f"offsetof({struct}, {name})"] = field.offset
            expected[f"sizeof((({struct}*)0)->{name})"] = library.ffi.sizeof(field.type)
    prints = "".join(f'printf("%zu\\n", (size_t){expression});\n' for expression in expected)
    (tmp_path / "layout.c").write_text(f'#include "expose.h"\n#include <stdio.h>\nint main(void) {{\n{prints}}}\n')
    command = ["cc", "-std=c11", "-Wall", "-Wpedantic", "-Werror", "-I", ROOT, "layout.c", "-o", "layout"]
    subprocess.run(command, cwd=tmp_path, check=True)
    printed = subprocess.run([tmp_path / "layout"], capture_output=True, text=True, check=True).stdout.split()
    assert len(STRUCTS) >= 9
    assert dict(zip(expected, map(int, printed), strict=True)) == expected


def test_every_struct_starts_with_its_size(library):
    assert {library.ffi.typeof(struct).fields[0][0] for struct in STRUCTS} == {"size"}


def test_the_library_exports_every_declared_function(library):
    functions = re.findall(r"^KCPP_API \w+ (\w+)\(", HEADER, flags=re.MULTILINE)
    assert "kcpp_event_wait" in functions
    assert all(callable(getattr(library.c, name)) for name in functions)


@pytest.mark.parametrize(("enumeration", "prefix"), [(FinishReason, "KCPP_FINISH_"), (MemoryKind, "KCPP_MEMORY_")])
def test_python_enumerations_mirror_the_header(library, enumeration, prefix):
    declared = {name.removeprefix(prefix): getattr(library.c, name) for name in dir(library.c) if prefix in name}
    declared.pop("NONE", None)
    assert {member.name: member.value for member in enumeration} == declared
