"""Loads the adapter, and speaks expose.h's conventions: sized structs, caller's buffers and statuses."""

import importlib
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

from kcpp._errors import ContextLengthError, EngineError, KcppError, ModelError, RequestError
from kcpp.engine.backends import NATIVE_FOLDER, cpu_limit, hide_other_gpus

_FILE_NAME = {"win32": "kcpp.dll", "darwin": "libkcpp.dylib"}.get(sys.platform, "libkcpp.so")


def utf8(text: str) -> bytes:
    """JSON can carry half of a surrogate pair, as when a client cuts a string. That half becomes U+FFFD."""
    try:
        return text.encode()
    except UnicodeEncodeError:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()


class Library:
    """`KCPP_LIBRARY` names another build of the adapter, such as the tests' scripted one."""

    def __init__(self, verbose: bool = False, log_level: str = "none") -> None:
        # Otherwise an abort in llama.cpp forks, and tries to attach a debugger.
        os.environ.setdefault("GGML_NO_BACKTRACE", "1")
        try:
            self.ffi: Any = importlib.import_module("kcpp.engine._native.declarations").ffi
            self.c: Any = self.ffi.dlopen(os.environ.get("KCPP_LIBRARY") or str(NATIVE_FOLDER / _FILE_NAME))
        except (ImportError, OSError) as error:
            raise EngineError(f"The engine is not built, or does not load ({error}). Run `make`.") from None
        keep: list[Any] = []
        folder = self.text_fields(keep, backend_folder=os.fsencode(NATIVE_FOLDER))
        level = max(getattr(self.c, f"KCPP_LOG_{log_level.upper()}"), self.c.KCPP_LOG_INFO if verbose else 0)
        limit = getattr(self.c, f"KCPP_CPU_LIMIT_{cpu_limit()}")
        hide_other_gpus()
        options = self.struct("kcpp_init_options", log_level=level, cpu_limit=limit, **folder)
        self.call(self.c.kcpp_init, options)

    def struct(self, name: str, /, **fields: Any) -> Any:
        return self.ffi.new(f"{name}*", {"size": self.ffi.sizeof(name), **fields})

    def field_names(self, struct_name: str) -> list[str]:
        return [name for name, _ in self.ffi.typeof(struct_name).fields if name != "size"]

    def text_fields(self, keep: list[Any], /, **texts: bytes) -> dict[str, Any]:
        """The pointer and length fields for each text. A struct does not own them, so `keep` must outlive it."""
        fields: dict[str, Any] = {}
        for name, text in texts.items():
            keep.append(self.ffi.from_buffer(text))
            fields |= {name: keep[-1], f"{name}_length": len(text)}
        return fields

    def call(self, function: Callable[..., int], *arguments: Any, allow: tuple[int, ...] = ()) -> int:
        """Returns the status if it is KCPP_OK or in `allow`, and raises otherwise."""
        error = self.struct("kcpp_error")
        status = function(*arguments, error)
        if status != self.c.KCPP_OK and status not in allow:
            raise self._exception(status, error)
        return status

    def fetch(
        self, function: Callable[..., int], *arguments: Any, rooms: Sequence[int], allow: tuple[int, ...] = ()
    ) -> list[bytes]:
        """Calls a function that fills kcpp_buffers, with more room if it needs that. Empty for a status in `allow`."""
        while True:
            memories = [self.ffi.new("char[]", room) for room in rooms]
            buffers = [self.struct("kcpp_buffer", data=memory, capacity=len(memory)) for memory in memories]
            status = self.call(function, *arguments, *buffers, allow=(self.c.KCPP_BUFFER_TOO_SMALL, *allow))
            if status != self.c.KCPP_BUFFER_TOO_SMALL:
                return [] if status in allow else [bytes(self.ffi.buffer(each.data, each.length)) for each in buffers]
            rooms = [2 * buffer.length + 1 for buffer in buffers]

    def _exception(self, status: int, error: Any) -> KcppError:
        message = self.ffi.string(error.message).decode(errors="replace")
        field = self.ffi.string(error.field).decode() or None
        if status == self.c.KCPP_INVALID_ARGUMENT:
            return RequestError(message, field)
        if status == self.c.KCPP_CONTEXT_EXCEEDED:
            return ContextLengthError(message, field, error.prompt_tokens, error.prompt_room)
        return ModelError(message) if status == self.c.KCPP_LOAD_FAILED else EngineError(message)
