"""The public names and signatures, a line for each. Run as a module, this adds new ones to promised.txt."""

import dataclasses
import functools
import inspect
import typing
from pathlib import Path

import kcpp
import kcpp.compat

PROMISED = Path(__file__).with_name("promised.txt")
_PROTOCOLS = {"__call__", "__iter__", "__next__", "__aiter__", "__anext__", "__enter__", "__aenter__"}
_MADE_BY_KCPP = {"Stream", "AsyncStream", "Stepper", "Embedder"}


def _signature(name, function):
    """Keywords have a line each, so that one more changes no line."""
    parameters = [each.replace(annotation=each.empty) for each in inspect.signature(function).parameters.values()]
    placed = [each for each in parameters if each.kind is not each.KEYWORD_ONLY and each.name != "self"]
    yield f"{'async ' * inspect.iscoroutinefunction(function)}{name}({', '.join(map(str, placed))})"
    yield from (f"{name}(*, {each})" for each in parameters if each.kind is each.KEYWORD_ONLY)


def _of_class(name, kind):
    if typing.is_typeddict(kind):
        yield from (f"{name}[{key}]" for key in kind.__annotations__)
        return
    if issubclass(kind, Exception):
        yield f"{name} is a {kind.__base__.__name__}"
        yield from (f"{name}.{attribute}" for attribute in vars(kind("")))
        return
    if dataclasses.is_dataclass(kind):
        yield from (f"{name}.{field.name}" for field in dataclasses.fields(kind) if not field.name.startswith("_"))
    # issubclass(kind, Protocol) would hold for any class that fits a protocol of any module imported so far.
    elif kind.__name__ not in _MADE_BY_KCPP and not issubclass(kind, list) and typing.Protocol not in kind.__bases__:
        yield from _signature(name, kind)
    for member in (member for member in dir(kind) if member in _PROTOCOLS or not member.startswith("_")):
        value = getattr(kind, member)
        if isinstance(value, property | functools.cached_property):
            yield f"{name}.{member}"
        elif inspect.isfunction(value) or inspect.ismethod(value):
            yield from _signature(f"{name}.{member}", value)


def surface():
    lines = set()
    for module in (kcpp, kcpp.compat):
        for short in module.__all__:
            name, value = f"{module.__name__}.{short}", getattr(module, short)
            lines.add(f"{name} = {value}" if isinstance(value, int) else name)
            if inspect.isfunction(value):
                lines.update(_signature(name, value))
            elif inspect.isclass(value):
                lines.update(_of_class(name, value))
    return lines


if __name__ == "__main__":
    lines = surface() | set(PROMISED.read_text().splitlines())
    PROMISED.write_text("".join(f"{line}\n" for line in sorted(lines)))
