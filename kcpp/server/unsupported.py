"""Fields that clients send and kcpp cannot honour. Each is accepted at the values that turn it off."""

from collections.abc import Mapping
from typing import Any

from kcpp._errors import RequestError

OffValues = Mapping[str, tuple[Any, ...]]

OFF_VALUES: OffValues = {
    **dict.fromkeys(["functions", "chat_template"], ("", [], {})),
    "best_of": (1, "1"),
    "modalities": ([], ["text"]),
    "web_search_options": (),
}


def refuse_unsupported(fields: Mapping[str, Any], unsupported: OffValues = OFF_VALUES) -> None:
    for name, off_values in unsupported.items():
        if fields.get(name) is not None and fields[name] not in off_values:
            raise RequestError("is not supported by this version of kcpp; leave it out or turn it off", name)
