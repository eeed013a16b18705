"""Paths through a story's nodes, and the text at their end. Offsets count UTF-16 units, as a browser's do."""

from collections.abc import Iterable, Mapping

from kcpp.stories.records import NewNode, Node

_UNITS = "utf-16-le"


def units(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(_UNITS)) // 2


def split_at(text: str, offset: int) -> tuple[str, str]:
    data = text.encode(_UNITS)
    return data[: 2 * offset].decode(_UNITS, "replace"), data[2 * offset :].decode(_UNITS, "replace")


def path_to(leaf: str | None, nodes: Mapping[str, Node]) -> list[Node]:
    path = []
    while leaf is not None:
        path.append(nodes[leaf])
        leaf = path[-1].parent
    return path[::-1]


def text_along(path: Iterable[NewNode]) -> str:
    data = bytearray()
    for node in path:
        start = len(data) if node.at is None else 2 * node.at
        data[start : start + 2 * node.remove] = node.text.encode(_UNITS)
    return data.decode(_UNITS, "replace")
