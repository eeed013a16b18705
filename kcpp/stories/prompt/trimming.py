"""Where a history that is too long begins. The engine reads least if that point seldom moves."""

from collections.abc import Awaitable, Callable

_BATCH = 32


async def first_kept(
    length: int, sizes_of: Callable[[range], Awaitable[list[int]]], room: int, spare: float, last_time: int | None
) -> int:
    """The index of the oldest piece that stays. The newest always does. Only pieces near the end are measured.

    A new cut leaves the share `spare` of the room free. The cut of `last_time` holds while what follows it fits, and
    leaves no more than twice that share.
    """
    totals: dict[int, int] = {}  # from an index to the end, for those that fit
    total, end = 0, length
    while end and total <= room:
        batch = range(end - 1, max(end - _BATCH, 0) - 1, -1)
        for index, size in zip(batch, await sizes_of(batch), strict=True):
            total += size
            if total <= room:
                totals[index] = total
        end = batch[-1]
    if last_time is not None and totals.get(last_time, -1) >= max(room * (1 - 2 * spare), 0):
        return last_time
    if 0 in totals:
        return 0
    return min((index for index, each in totals.items() if each <= room * (1 - spare)), default=max(length - 1, 0))
