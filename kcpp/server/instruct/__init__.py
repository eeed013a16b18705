"""Which instruct format a request gets: the model's template, another template or a chat adapter."""

from kcpp.server.instruct._flags import InstructFlags
from kcpp.server.instruct._formatting import (
    AdapterField,
    PlaceholderField,
    formatted,
    formatted_chat,
    has_a_format,
    template_of,
    try_template,
)

__all__ = [
    "AdapterField",
    "InstructFlags",
    "PlaceholderField",
    "formatted",
    "formatted_chat",
    "has_a_format",
    "template_of",
    "try_template",
]
