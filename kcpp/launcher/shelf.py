"""All the models to choose from: recent ones, those found here, and the catalogue."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.request import url2pathname

from kcpp._errors import ModelError
from kcpp._paths import is_remote
from kcpp.cli.wording import size
from kcpp.launcher.catalogue import Entry, Fit, Room, best_first, catalogue
from kcpp.launcher.finding import Found, name_of
from kcpp.models import is_url, stored_hub_file, without_secrets

RECENT, HERE, TO_DOWNLOAD = "Recent", "On this computer", "To download"
_FITS = {Fit.WELL: "Fits", Fit.BARELY: "Just fits", Fit.SLOWLY: "Fits, but slow", Fit.NOT: "Too big"}


@dataclass(frozen=True)
class Choice:
    source: str
    name: str
    section: str = ""
    detail: str = ""
    size: int = 0
    verdict: str = ""
    entry: Entry | None = None


def local_file(source: str) -> Path | None:
    """Where the model is on this computer, if it is. This asks no server."""
    if source.lower().startswith("hf:"):
        return stored_hub_file(source)
    return None if is_url(source) else Path(os.path.expanduser(source))  # noqa: PTH111


def source_from(typed: str) -> str:
    """Takes what people paste: a name as Hugging Face shows it, an address, or a file copied or in quotes."""
    text = re.sub(r"^(?:hf|huggingface)\.co/", "hf:", typed.strip().strip("\"'"))
    if page := re.fullmatch(
        r"https://huggingface\.co/([\w.-]+/[\w.-]+)(?:/(?:blob|resolve)/main(/[^?%]+)(?:\?.*)?|/tree/main/?|/)?", text
    ):
        return f"hf:{page[1]}{page[2] or ''}"
    if is_remote(text):
        return text
    if text.startswith("file:///"):
        text = url2pathname(text.removeprefix("file://"))
    if text and os.path.exists(path := os.path.expanduser(text)):  # noqa: PTH110, PTH111
        return str(Path(path).absolute())
    if re.fullmatch(r"\w[\w.-]*/\w[\w.-]*(:[\w.-]+|/.+)?", text):
        return f"hf:{text}"
    raise ModelError("Type a name from Hugging Face, such as OWNER/MODEL, a web address, or the path of a file.")


def choice_of(source: str, section: str = "") -> Choice:
    if not is_remote(source):
        return Choice(source, name_of(Path(source)), section, str(Path(source).parent))
    shown = without_secrets(source)
    return Choice(source, name_of(Path(shown.rstrip("/").rpartition("/")[2])), section, shown)


def shelf(recent: Sequence[str], found: Sequence[Found], room: Room) -> list[Choice]:
    """Each model once, in the first section that has it."""
    entries = {entry.model: entry for entry in best_first(catalogue(), room)}
    by_file = {each.path: each for each in found}
    choices: dict[object, Choice] = {}

    def add(source: str, section: str) -> None:
        file, entry = local_file(source), entries.get(source)
        if file and (here := by_file.get(file)):
            detail = "Downloaded by kcpp" if here.owner == "kcpp" else f"From {here.owner}"
            choice = Choice(source, entry.name if entry else here.name, section, detail, here.size)
        elif entry:
            choice = Choice(source, entry.name, section, entry.summary, entry.size, _FITS[entry.fit(room)], entry)
        else:
            choice = choice_of(source, section)
        choices.setdefault(file or source, choice)

    for source in recent:
        if is_remote(source) or os.path.exists(source):  # noqa: PTH110
            add(source, RECENT)
    for each in found:
        add(each.source, HERE)
    for source in entries:
        add(source, TO_DOWNLOAD)
    return list(choices.values())


def size_label(choice: Choice) -> str:
    return size(choice.size) if choice.size else ""
