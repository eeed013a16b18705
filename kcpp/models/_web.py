"""Models given by the address of a GGUF file, and the small files that flags give by address."""

import re
from pathlib import Path
from urllib.parse import SplitResult, unquote, urlsplit

from kcpp._errors import ModelError
from kcpp.models._gguf_file import checked_first_part, part_names
from kcpp.models._hub import resolve_hub
from kcpp.models._hub_source import HubSource, is_on_hub
from kcpp.models._progress import Report
from kcpp.models._store import key, locked, models_folder, safe_name

_MOST_FILE_BYTES = 64 << 20


def is_url(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def without_secrets(url: str) -> str:
    """Passwords and signed queries stay out of messages, which people paste into bug reports."""
    return re.sub(r"(?<=://)[^/]*@", "", re.split(r"[?#]", url)[0], count=1)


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
                if len(data) > _MOST_FILE_BYTES:
                    raise client.failure(f"it is larger than {_MOST_FILE_BYTES >> 20} MB", "Check the address.")
        return data

    with hub_client(label) if on_hub else Client(label) as client:
        data = client.retry(attempt, lambda: 0)
    path = models_folder() / "web" / key(url) / safe_name(unquote(address.path.rpartition("/")[2]))
    partial = path.with_name(f"{path.name}.part")
    try:
        with locked(path.parent, lambda: None):
            partial.write_bytes(data)
            return partial.replace(path)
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
            download_all(client, downloads, paths[0].stem, report)
    return checked_first_part(paths[0])


def _file_name(address: SplitResult) -> str:
    name = safe_name(unquote(address.path.rpartition("/")[2]))
    return name if name.lower().endswith(".gguf") else f"{name}.gguf"
