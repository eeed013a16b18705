"""Which instruct format a request gets: the model's template, another template or a chat adapter."""

from kcpp.server.instruct._built_in import BUILT_IN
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

FORMAT_NAMES = tuple(BUILT_IN)

__all__ = [
    "FORMAT_NAMES",
    "AdapterField",
    "InstructFlags",
    "PlaceholderField",
    "formatted",
    "formatted_chat",
    "has_a_format",
    "template_of",
    "try_template",
]
