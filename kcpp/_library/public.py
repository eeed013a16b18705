"""All that `kcpp` offers. It imports this when a name is first used."""

from kcpp._errors import ClosedError, ContextLengthError, EngineError, KcppError, ModelError, ReplyError, RequestError, StateError
from kcpp._library.embedder import Embedder, load_embedder
from kcpp._library.kinds import Drafter, FloatArray, LogitsProcessor, Messages, Prompt, StoppingCriterion, TokenArray
from kcpp._library.model import Model, load
from kcpp._library.options import ChatOptions, CompletionOptions, LoadOptions, SamplingOptions
from kcpp._library.results import Adapter, Chunk, FinishReason, Progress, Ranked, Reply, Score, SpecialTokens, TokenScore, ToolCall, ToolCallDelta, Usage
from kcpp._library.stepper import Stepper
from kcpp._library.streams import AsyncStream, Stream
