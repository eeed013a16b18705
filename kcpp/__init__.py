"""Runs language models on your own computer.

    with kcpp.load("model.gguf") as model:
        print(model.chat("Why is the sky blue?").text)

Only the names in `__all__` are public, with the modules `kcpp.compat` and `kcpp.libllama`.
"""

from typing import TYPE_CHECKING

__version__ = "0.1.0"
__all__ = ['Adapter', 'AsyncStream', 'ChatOptions', 'Chunk', 'ClosedError', 'CompletionOptions', 'ContextLengthError', 'Drafter', 'Embedder', 'EngineError', 'FinishReason', 'FloatArray', 'KcppError', 'LoadOptions', 'LogitsProcessor', 'Messages', 'Model', 'ModelError', 'Progress', 'Prompt', 'Ranked', 'Reply', 'ReplyError', 'RequestError', 'SamplingOptions', 'Score', 'SpecialTokens', 'StateError', 'Stepper', 'StoppingCriterion', 'Stream', 'TokenArray', 'TokenScore', 'ToolCall', 'ToolCallDelta', 'Usage', 'load', 'load_embedder', '__version__']

if TYPE_CHECKING:
    from kcpp._library.public import *  # noqa: F403
else:
    # The command and its workers import this package too, and need none of the library.
    def __getattr__(name: str) -> object:
        import importlib  # noqa: PLC0415

        if name in ("compat", "libllama"):
            return importlib.import_module(f"kcpp.{name}")
        if name not in __all__:
            raise AttributeError(f"module 'kcpp' has no attribute {name!r}")
        return globals().setdefault(name, getattr(importlib.import_module("kcpp._library.public"), name))

    def __dir__() -> list[str]:
        return sorted(__all__)
