"""The generator reads llama.h by itself, so the compiler and the built library are asked what it should have found."""

import ctypes
import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from kcpp.engine.backends import NATIVE_FOLDER
from kcpp.libllama import pinned

INCLUDE = Path(__file__).resolve().parents[2] / "build/llama.cpp/prefix/include/llama.cpp"
OFFERED = {name: getattr(pinned, name) for name in pinned.__all__}
FUNCTIONS = {name for name, value in OFFERED.items() if inspect.isfunction(value)}
STRUCTS = {name: value for name, value in OFFERED.items() if isinstance(value, type) and hasattr(value, "_fields_")}

# A type's code tells apart all that the calling convention does: its kind and its size.
CHECKS = """
#include <llama.h>
#include <type_traits>
template <long...> struct Codes {};
template <class T> constexpr long code() {
    if constexpr (std::is_void_v<T>) return 0;
    else return sizeof(T) * 10 + (std::is_same_v<T, bool> ? 1 : std::is_floating_point_v<T> ? 2
        : std::is_pointer_v<T> ? 3 : std::is_enum_v<T> || std::is_signed_v<T> ? 4 : std::is_unsigned_v<T> ? 5 : 6);
}
template <class Result, class... Parameters>
Codes<code<Result>(), code<Parameters>()...> codes(Result (*)(Parameters...));
"""


def code(kind):
    if kind is None:
        return 0
    letter = "P" if issubclass(kind, ctypes._Pointer | ctypes._CFuncPtr) else str(getattr(kind, "_type_", "struct"))
    groups = ("?", "fd", "Pz", "bhilq", "BHILQ")
    return ctypes.sizeof(kind) * 10 + next((number for number, group in enumerate(groups, 1) if letter in group), 6)


def has_signature(expression, result, parameters):
    listed = ", ".join(str(code(kind)) for kind in (result, *parameters))
    return f"(std::is_same_v<decltype(codes({expression})), Codes<{listed}>>)"


def compiler(source, *options):
    command = [os.environ.get("CXX", "c++"), "-std=c++17", "-w", f"-I{INCLUDE}", *options, "-x", "c++", "-"]
    return subprocess.run(command, input=source, capture_output=True, text=True, check=False)


def complaints(facts, code_too=""):
    return compiler(CHECKS + code_too + "".join(f"static_assert({fact});\n" for fact in facts), "-fsyntax-only").stderr


def layout_facts(name, struct):
    yield f"sizeof({name}) == {ctypes.sizeof(struct)} && alignof({name}) == {ctypes.alignment(struct)}"
    for field, kind in struct._fields_:
        for member, held in kind._fields_ if field in getattr(struct, "_anonymous_", ()) else [(field, kind)]:
            yield f"offsetof({name}, {member}) == {getattr(struct, member).offset}"
            yield f"code<decltype({name}::{member})>() == {code(held)}"
            if issubclass(held, ctypes._CFuncPtr):
                yield has_signature(f"{name}::{member}", held._restype_, held._argtypes_)


@pytest.fixture(scope="module")
def header():
    """Its own lines as the compiler sees them, with the macros' definitions."""
    parts = re.split(r'^# \d+ "(.*)".*\n', compiler("#include <llama.h>", "-E", "-dD").stdout, flags=re.MULTILINE)
    return "".join(text for file, text in zip(parts[1::2], parts[2::2], strict=True) if Path(file).name == "llama.h")


def test_no_function_is_missing(header):
    declared = set(re.findall(r"\b(llama_\w+)\s*\((?!\*)", re.sub(r'".*"', "", header)))
    assert len(declared) > 200
    assert declared == {name for name in FUNCTIONS if name.startswith("llama_")}


@pytest.mark.skipif(sys.platform != "linux", reason="reads an ELF file")
def test_no_function_that_the_library_exports_is_missing():
    exports = subprocess.check_output(["nm", "-D", "--defined-only", NATIVE_FOLDER / "libkcpp-llama.so"], text=True)
    assert set(re.findall(r" T (llama_\w+)", exports)) == {name for name in FUNCTIONS if name.startswith("llama_")}


def test_no_type_or_constant_is_missing(header):
    names = {name.removesuffix("_enum") for name in OFFERED}
    constants = set(re.findall(r"\bLLAMA_\w+", header)) - {"LLAMA_H", "LLAMA_API"}
    enums = set(re.findall(r"\benum\s+(\w+)", header))
    types = set(re.findall(r"\bstruct\s+(\w+)", header)) | set(re.findall(r"\btypedef[^;{(]*[\s*](\w+);", header))
    callbacks = set(re.findall(r"typedef[^;{]*?\(\*(\w+)\)", header))
    assert all([constants, enums, types, callbacks])
    assert (constants | enums | types | callbacks) - names == set()
    assert all(isinstance(OFFERED.get(f"{name}_enum", OFFERED[name]), type) for name in enums)
    assert set(re.findall(r"\bstruct\s+(\w+)\s*\{", header)) <= set(STRUCTS)


def test_layouts_signatures_and_values_are_the_compilers():
    facts, bindings = [], ""
    for name, value in OFFERED.items():
        if name in FUNCTIONS:
            bound = getattr(pinned, f"_{name}")
            facts.append(has_signature(name, bound.restype, bound.argtypes))
        elif isinstance(value, int):
            facts.append(f"{name} == {int(value)}")
        elif name in STRUCTS and not name.startswith("ggml_opt_optimizer_params_"):  # C has no name for those
            facts += layout_facts(name, value)
            # A field that fits into padding changes no size, but a binding needs a name for each.
            if not hasattr(value, "_anonymous_"):
                bindings += (
                    f"void bind({name} all) {{ auto [{', '.join(each for each, _ in value._fields_)}] = all; }}\n"
                )
        elif issubclass(value, ctypes._CFuncPtr) and not name.startswith("llama_sampler_i_"):
            facts.append(has_signature(f"{name}{{}}", value._restype_, value._argtypes_))
    assert complaints(facts, bindings) == ""


def test_the_compiler_would_object_to_a_wrong_layout_or_signature():
    class Swapped(ctypes.Structure):
        _fields_ = (("bias", ctypes.c_float), ("token", ctypes.c_int32))

    said = complaints([*layout_facts("llama_logit_bias", Swapped), has_signature("llama_time_us", ctypes.c_int32, [])])
    assert said.count("error") == 3
