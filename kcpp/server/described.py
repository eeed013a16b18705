"""How a route describes itself for the OpenAPI document."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel

JSON = "application/json"
EVENTS = "text/event-stream"
JSON_LINES = "application/x-ndjson"
TEXT = "text/plain"
HTML = "text/html"

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Description:
    group: str
    takes: Sequence[type[BaseModel]]
    example: Mapping[str, Any] | None
    gives: Any
    media: Sequence[str]


def described(
    group: str,
    *,
    takes: Sequence[type[BaseModel]] = (),
    example: Mapping[str, Any] | None = None,
    gives: Any = None,
    media: Sequence[str] = (JSON,),
) -> Callable[[Function], Function]:
    """Goes on a handler, whose docstring then says what the route does.

    The body's fields are those of all the models in `takes`, and `example` is a body that works. `gives` is an example
    of the answer, and `media` the types that it may come in.
    """

    def attach(handler: Function) -> Function:
        vars(handler)["description"] = Description(group, takes, example, gives, media)
        return handler

    return attach


def description_of(handler: Callable[..., Any]) -> Description | None:
    return getattr(handler, "description", None)
