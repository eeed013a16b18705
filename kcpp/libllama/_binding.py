"""What the generated module stands on: the libraries, and the types of its signatures."""

import ctypes
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeAlias, TypeVar

from kcpp._errors import EngineError
from kcpp.engine.backends import NATIVE_FOLDER
from kcpp.engine.library import Library

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

if TYPE_CHECKING:
    _Item = TypeVar("_Item", bound=ctypes._CData)
    Pointer: TypeAlias = ctypes._Pointer[_Item]
    PointerArgument: TypeAlias = Pointer[_Item] | ctypes.Array[_Item] | ctypes._CArgObject | _Item | None
    Address: TypeAlias = int | bytes | ctypes.c_void_p | PointerArgument[Any]

    class PointerField(Generic[_Item]):
        def __get__(self, struct: object, owner: object = None) -> Pointer[_Item]: ...
        def __set__(self, struct: object, value: Pointer[_Item] | ctypes.Array[_Item] | None) -> None: ...

    class Callback(ctypes._CData, Generic[_Parameters, _Result]):
        """A pointer to a function: one of Python's, one at an address, or with no argument NULL."""

        def __init__(self, function: Callable[_Parameters, _Result] | int = ..., /) -> None: ...
        def __call__(self, *arguments: _Parameters.args, **keywords: _Parameters.kwargs) -> _Result: ...

else:
    Pointer = PointerArgument = Address = Callback = Any


def _open(name: str) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(os.fspath(next(NATIVE_FOLDER.glob(f"*{name}.*"), NATIVE_FOLDER / name)))
    except OSError as error:
        raise EngineError(f"The engine is not built, or does not load ({error}). Run `make`.") from None


# ctypes never unloads. The adapter must stay too, since llama.cpp holds its log function and its kernels.
_LIBRARIES = [_open(name) for name in ("kcpp-llama", "kcpp-ggml", "kcpp-ggml-base", "kcpp")]
_callbacks: dict[int, object] = {}


def function(name: str, result: Any, *parameters: Any) -> Any:
    found = next((library[name] for library in _LIBRARIES if hasattr(library, name)), None)
    if found is None:
        raise EngineError(f"{name} is in llama.h, but not in the libraries in {NATIVE_FOLDER}. Run `make`.")
    found.restype, found.argtypes = result, parameters
    return found


def address_of(c_function: Callable[..., object]) -> int:
    """The address of one of this module's functions, from which a callback's type makes a pointer to it."""
    return ctypes.cast(function(c_function.__name__, None), ctypes.c_void_p).value or 0


def kept(kind: Callable[[], object], callback: object) -> object:
    """None becomes NULL. Any other callback lives on, since nothing says when llama.cpp has done with it."""
    return kind() if callback is None else _callbacks.setdefault(id(callback), callback)


# The adapter loads the backends from the package's folder. llama_backend_init would search the current directory.
if not function("ggml_backend_reg_count", ctypes.c_size_t)():
    _adapter = Library()
