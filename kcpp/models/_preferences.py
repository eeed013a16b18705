"""How the user wants things fetched. It holds for a block, and for the threads and tasks that asyncio starts in it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

chosen_folder: ContextVar[Path | None] = ContextVar("chosen_folder", default=None)
checks_certificates: ContextVar[bool] = ContextVar("checks_certificates", default=True)


@contextmanager
def fetch_preferences(folder: str = "", trust_any_certificate: bool = False) -> Iterator[None]:
    folder_before = chosen_folder.set(Path(os.path.expanduser(folder)).absolute() if folder else None)  # noqa: PTH111
    checks_before = checks_certificates.set(not trust_any_certificate)
    try:
        yield
    finally:
        chosen_folder.reset(folder_before)
        checks_certificates.reset(checks_before)
