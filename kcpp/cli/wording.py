"""Amounts, as the console says them."""

from kcpp.engine.memory_use import MemoryEstimate


def size(amount: int) -> str:
    return f"{amount / 1e9:.1f} GB" if amount >= 1e9 else f"{amount / 1e6:.0f} MB"


def parameter_count(count: int) -> str:
    return f"{count / 1e9:.1f}B" if count >= 1e9 else f"{count / 1e6:.0f}M" if count >= 1e6 else f"{count:,}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def describe_memory(memory: MemoryEstimate) -> str:
    return ", ".join(
        f"{size(place.total)} {'of' if place.name == 'RAM' else 'on'} {place.name}" for place in memory.places
    )
