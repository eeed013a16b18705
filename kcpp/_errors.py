"""Errors whose message is fit to show to a user as it is."""


class KcppError(Exception):
    """Something went wrong that is no bug of kcpp's. The message is one line and names the cause."""


class ModelError(KcppError):
    """A model could not be found, downloaded, converted or loaded."""


class RequestError(KcppError):
    """The caller asked for something invalid. `field` is the setting at fault, where there is one."""

    def __init__(self, problem: str, field: str | None = None) -> None:
        super().__init__(problem, field)
        self.problem = problem
        self.field = field

    def __str__(self) -> str:
        return f"{self.field}: {self.problem}" if self.field else self.problem


class ContextLengthError(RequestError):
    """The prompt does not fit the context, and may not be trimmed. It has `tokens`, and `limit` would fit."""

    def __init__(self, problem: str, field: str | None = None, tokens: int = 0, limit: int = 0) -> None:
        super().__init__(problem, field)
        self.tokens = tokens
        self.limit = limit


class StateError(RequestError):
    """A saved state is damaged, or does not suit this model."""


class ReplyError(KcppError):
    """A reply's text is not the JSON that was expected of it."""


class EngineError(KcppError):
    """The engine failed, or its process ended, through no fault of the request."""


class ClosedError(KcppError):
    """The model was closed, or belongs to the process that this one was forked from."""
