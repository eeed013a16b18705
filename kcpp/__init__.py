"""Runs language models on your own computer.

    with kcpp.load("model.gguf") as model:
        print(model.chat("Why is the sky blue?").text)

Only the names in `__all__` are public, with the modules `kcpp.compat` and `kcpp.libllama`.
"""

from typing import TYPE_CHECKING

__version__ = "0.1.0"
__all__ = [
    "Adapter",
    "AsyncStream",
    "ChatOptions",
    "Chunk",
    "ClosedError",
    "CompletionOptions",
    "ContextLengthError",
    "Drafter",
    "Embedder",
    "EngineError",
    "FinishReason",
    "FloatArray",
    "KcppError",
    "LoadOptions",
    "LogitsProcessor",
    "Messages",
    "Model",
    "ModelError",
    "Progress",
    "Prompt",
    "Ranked",
    "Reply",
    "ReplyError",
    "RequestError",
    "SamplingOptions",
    "Score",
    "SpecialTokens",
    "StateError",
    "Stepper",
    "StoppingCriterion",
    "Stream",
    "TokenArray",
    "TokenScore",
    "ToolCall",
    "ToolCallDelta",
    "Usage",
    "__version__",
    "load",
    "load_embedder",
]

if TYPE_CHECKING:
    from kcpp._errors import (
        ClosedError,
        ContextLengthError,
        EngineError,
        KcppError,
        ModelError,
        ReplyError,
        RequestError,
        StateError,
    )
    from kcpp._library.embedder import Embedder, load_embedder
    from kcpp._library.kinds import (
        Drafter,
        FloatArray,
        LogitsProcessor,
        Messages,
        Prompt,
        StoppingCriterion,
        TokenArray,
    )
    from kcpp._library.model import Model, load
    from kcpp._library.options import ChatOptions, CompletionOptions, LoadOptions, SamplingOptions
    from kcpp._library.results import (
        Adapter,
        Chunk,
        FinishReason,
        Progress,
        Ranked,
        Reply,
        Score,
        SpecialTokens,
        TokenScore,
        ToolCall,
    )
    from kcpp._library.stepper import Stepper
    from kcpp._library.streams import AsyncStream, Stream
    from kcpp.engine.values import ToolCallDelta, Usage
else:
    _HOMES = (
        "_errors",
        *(f"_library.{name}" for name in ("results", "kinds", "options", "streams", "stepper", "model", "embedder")),
    )

    # The command and its workers import this package too, and need none of the library.
    def __getattr__(name: str) -> object:
        import importlib

        if name in ("compat", "libllama"):
            return importlib.import_module(f"kcpp.{name}")
        if name not in __all__:
            raise AttributeError(f"module 'kcpp' has no attribute {name!r}")
        modules = (importlib.import_module(f"kcpp.{home}") for home in _HOMES)
        return globals().setdefault(name, next(getattr(module, name) for module in modules if hasattr(module, name)))

    def __dir__() -> list[str]:
        return sorted(__all__)
