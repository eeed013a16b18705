"""The ways to name a model on Hugging Face."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import SplitResult, unquote, urlsplit

from kcpp._errors import ModelError

PREFIX = "hf:"
_REPOSITORY = r"(?P<repository>\w[\w.-]*/\w[\w.-]*)"
_NAME = re.compile(rf"(?://)?{_REPOSITORY}(?::(?P<quant>[\w.-]+)|/(?P<file>.+)|/)?", re.ASCII)
_PAGE = re.compile(rf"/{_REPOSITORY}(?:/(?:blob|resolve)/main/(?P<file>.+)|/tree/main/?|/)?", re.ASCII)


def endpoint() -> str:
    return (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")


def is_on_hub(address: SplitResult) -> bool:
    hub = urlsplit(endpoint())
    return (address.scheme, address.netloc.lower()) == (hub.scheme, hub.netloc.lower())


@dataclass(frozen=True)
class HubSource:
    repository: str
    file: str | None = None
    quant: str | None = None

    @staticmethod
    def parse(source: str) -> "HubSource":
        name = _NAME.fullmatch(source[len(PREFIX) :])
        if not name:
            raise ModelError(
                f"{source!r} is not a model name. Write hf:OWNER/REPO, hf:OWNER/REPO:QUANT or hf:OWNER/REPO/FILE."
            )
        return HubSource(name["repository"], name["file"], name["quant"] and name["quant"].upper())

    @staticmethod
    def of(source: str) -> "HubSource | None":
        """None for a source that is somewhere else."""
        if (source := source.strip()).lower().startswith(PREFIX):
            return HubSource.parse(source)
        with suppress(ValueError):  # whoever fetches it says what is wrong with the address
            if is_on_hub(address := urlsplit(source)):
                return HubSource.from_url(address)
        return None

    @staticmethod
    def from_url(address: SplitResult) -> "HubSource | None":
        """For the address of a repository on the hub, or of a file on its main branch."""
        page = _PAGE.fullmatch(unquote(address.path))
        return HubSource(page["repository"], page["file"]) if page else None

    @property
    def label(self) -> str:
        return PREFIX + self.repository
