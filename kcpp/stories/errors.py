import zlib
from typing import Any

from kcpp._errors import KcppError

# What reading a row raises after damage that SQLite has not noticed.
SIGNS_OF_DAMAGE = (KcppError, ValueError, LookupError, TypeError, zlib.error)


class StoreError(KcppError):
    """The database cannot be opened, read or written."""


class DamagedError(StoreError):
    """`file` tells the damaged file from one that has taken its place since."""

    def __init__(self, message: str, file: tuple[int, int] | None) -> None:
        super().__init__(message)
        self.file = file


class UnreadableRowError(Exception):
    """Becomes a DamagedError."""


class MissingError(KcppError):
    pass


class ConflictError(KcppError):
    """Someone else has changed these `fields` since the writer last saw them. Each is given as it is at `rev`."""

    def __init__(self, rev: int, fields: dict[str, Any]) -> None:
        super().__init__(f"This was changed in another tab or browser meanwhile: {', '.join(fields)}")
        self.rev = rev
        self.fields = fields
