"""Fields that clients send and kcpp cannot honour. Each is accepted at the values that turn it off."""

from collections.abc import Mapping
from typing import Any

from kcpp._errors import RequestError

OFF_VALUES: dict[str, tuple[Any, ...]] = {
    **dict.fromkeys(["images", "audio", "tools", "functions", "chat_template_kwargs", "adapter"], ("", [], {})),
    "best_of": (1, "1"),
    "tool_choice": ("auto", "none"),
}


def refuse_unsupported(fields: Mapping[str, Any]) -> None:
    for name, off_values in OFF_VALUES.items():
        if fields.get(name) is not None and fields[name] not in off_values:
            raise RequestError("is not supported by this version of kcpp; leave it out or turn it off", name)
