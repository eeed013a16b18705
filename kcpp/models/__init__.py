"""From what the user gave as a model to a GGUF file on this computer.

Every start-up imports this package, so the HTTP client and the converter's libraries load only when there is
something to fetch or convert.
"""

from kcpp.models._progress import Progress
from kcpp.models._resolve import STARTER_MODEL, ResolvedModel, resolve

__all__ = ["STARTER_MODEL", "Progress", "ResolvedModel", "resolve"]
