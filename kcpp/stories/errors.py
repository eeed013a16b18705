from typing import Any

from kcpp._errors import KcppError


class StoreError(KcppError):
    """The database cannot be opened, read or written."""


class MissingError(KcppError):
    pass


class ConflictError(KcppError):
    """Someone else has changed these `fields` since the writer last saw them. Each is given as it is at `rev`."""

    def __init__(self, rev: int, fields: dict[str, Any]) -> None:
        super().__init__(f"This was changed in another tab or browser meanwhile: {', '.join(fields)}")
        self.rev = rev
        self.fields = fields
