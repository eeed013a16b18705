"""Models given by the address of a GGUF file, and the small files that flags give by address."""

import re
from pathlib import Path
from urllib.parse import SplitResult, unquote, urlsplit

from kcpp._bounded import LARGEST_SMALL_FILE
from kcpp._errors import ModelError
from kcpp._files import write_whole
from kcpp.models._gguf_file import checked_first_part, part_names
from kcpp.models._hub import resolve_hub
from kcpp.models._hub_source import HubSource, is_on_hub
from kcpp.models._progress import Report
from kcpp.models._store import key, models_folder, safe_name


def is_url(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def without_secrets(source: str) -> str:
    """An address's password and signed query stay out of messages, which people paste into bug reports."""
    return re.sub(r"(?<=://)[^/]*@", "", re.split(r"[?#]", source)[0], count=1) if is_url(source) else source


def fetch_file(url: str) -> Path:
    """A config, template or list. Unlike a model it may change, so it is fetched each time."""
    from kcpp.models._http import Client
    from kcpp.models._hub_api import hub_client

    address, label = _split(url), without_secrets(url)
    if on_hub := is_on_hub(address):
        address = address._replace(path=address.path.replace("/blob/", "/resolve/", 1))

    def attempt() -> bytearray:
        data = bytearray()
        with client.get(address.geturl()) as response:
            for chunk in response.iter_content(1 << 16):
                data += chunk
                if len(data) > LARGEST_SMALL_FILE:
                    raise client.failure(f"it is larger than {LARGEST_SMALL_FILE >> 20} MB", "Check the address.")
        return data

    with hub_client(label) if on_hub else Client(label) as client:
        data = client.retry(attempt, lambda: 0)
    path = models_folder() / "web" / key(url) / safe_name(unquote(address.path.rpartition("/")[2]))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, data)
        return path
    except OSError as error:
        raise ModelError(f"Cannot store {label} in {path.parent}: {error.strerror}.") from None


def _split(url: str) -> SplitResult:
    try:
        return urlsplit(url)._replace(fragment="")
    except ValueError as error:
        raise ModelError(f"The address is not a valid URL ({error}). Copy it again.") from None


def resolve_url(url: str, report: Report) -> Path:
    address = _split(url)
    on_hub = is_on_hub(address)
    if on_hub and (source := HubSource.from_url(address)):
        return resolve_hub(source, report)
    if on_hub:
        address = address._replace(path=address.path.replace("/blob/", "/resolve/", 1))

    parent, _, last = address.path.rpartition("/")
    parts = [address._replace(path=f"{parent}/{name}") for name in part_names(last)]
    folder = models_folder() / "web" / key(parts[0].geturl())
    paths = [folder / _file_name(part) for part in parts]
    if not all(path.is_file() for path in paths):
        from kcpp.models._download import Download, download_all
        from kcpp.models._http import Client
        from kcpp.models._hub_api import hub_client

        downloads = [Download(part.geturl(), path) for part, path in zip(parts, paths, strict=True)]
        with hub_client(without_secrets(url)) if on_hub else Client(without_secrets(url)) as client:
            download_all(client.reporting(report), downloads, paths[0].stem, report)
    return checked_first_part(paths[0])


def _file_name(address: SplitResult) -> str:
    name = safe_name(unquote(address.path.rpartition("/")[2]))
    return name if name.lower().endswith(".gguf") else f"{name}.gguf"
