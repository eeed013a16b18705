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
    return spliced((node.at, node.remove, node.text) for node in path)


def spliced(edits: Iterable[tuple[int | None, int, str]]) -> str:
    data = bytearray()
    for at, remove, text in edits:
        start = len(data) if at is None else 2 * at
        data[start : start + 2 * remove] = text.encode(_UNITS)
    return data.decode(_UNITS, "replace")
