"""The adapters of one model. They belong to its plan, so that they come back whenever that is loaded again."""

import asyncio
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from kcpp._errors import ModelError
from kcpp.engine.adapters import Adapter
from kcpp.engine.remote import RemoteModel


class AdapterList:
    def __init__(self, model_path: Path, from_flags: Sequence[Adapter]) -> None:
        self.model_path = model_path
        self._adapters = list(from_flags)
        self._from_flags = {each.id for each in from_flags}
        self._fresh_ids = itertools.count(len(from_flags))
        self._changing = asyncio.Lock()

    def __iter__(self) -> Iterator[Adapter]:
        return iter(self._adapters)

    def numbered(self, adapter: Adapter) -> Adapter:
        """No id is given twice, so a client's old one never means another adapter."""
        return replace(adapter, id=next(self._fresh_ids))

    async def change(self, model: RemoteModel, edit: Callable[[list[Adapter]], list[Adapter]]) -> None:
        """A caller that leaves does not interrupt it, or the list and the model could come apart."""

        async def in_turn() -> None:
            async with self._changing:
                edited = edit(list(self._adapters))
                await model.set_adapters(edited)
                self._adapters = edited

        await asyncio.shield(in_turn())

    async def restore(self, model: RemoteModel, note: Callable[[str], None]) -> None:
        """One that was added while running, and whose file is gone since, must not keep the model from loading."""
        restored: list[Adapter] = []
        for adapter in self._adapters:
            try:
                await model.set_adapters([*restored, adapter])
                restored.append(adapter)
            except ModelError as error:
                if adapter.id in self._from_flags:
                    raise
                note(f"{error} The adapter {adapter.name} is no longer loaded.")
        self._adapters = restored
