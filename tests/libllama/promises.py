"""What kcpp.libllama offers, a line for each thing. Run as a program, it adds the new lines to promised.txt."""

import ctypes
import enum
import inspect
from pathlib import Path

PROMISED = Path(__file__).with_name("promised.txt")


def _spelt(kind):
    """Alike on every platform, where ctypes' own names are not."""
    if issubclass(kind, ctypes._CFuncPtr):
        return f"({', '.join(map(_spelt, kind._argtypes_))}) -> {kind._restype_ and _spelt(kind._restype_)}"
    if issubclass(kind, ctypes.Array):
        return f"{_spelt(kind._type_)}[]"
    if issubclass(kind, ctypes._Pointer):
        return f"{_spelt(kind._type_)}*"
    return type(kind().value).__name__.replace("NoneType", kind.__name__) if hasattr(kind, "value") else kind.__name__


def _fields(struct):
    for name, kind in getattr(struct, "_fields_", ()):
        yield from _fields(kind) if name in getattr(struct, "_anonymous_", ()) else [(name, kind)]


def _lines(name, value):
    if inspect.isfunction(value):
        yield name + str(inspect.signature(value)).replace("'", "")
    elif isinstance(value, int):
        yield name
    elif issubclass(value, enum.IntEnum):
        yield f"{name}: enum"
    elif issubclass(value, ctypes.Structure | ctypes.Union):
        yield f"{name}: struct"
        yield from (f"{name}.{field}: {_spelt(kind)}" for field, kind in _fields(value))
    else:
        yield f"{name} = {_spelt(value)}"


def offered(module):
    names = [name for name in vars(module) if name.lower().startswith(("llama_", "ggml_", "gguf_"))]
    return {line for name in names for line in _lines(name, getattr(module, name))}


def promised():
    return set(PROMISED.read_text().splitlines())


if __name__ == "__main__":
    from kcpp import libllama

    PROMISED.write_text("".join(f"{line}\n" for line in sorted(promised() | offered(libllama))))
