"""Models given by the address of a GGUF file."""

from pathlib import Path
from urllib.parse import SplitResult, unquote, urlsplit

from kcpp._errors import ModelError
from kcpp.models._gguf_file import checked_first_part, part_names
from kcpp.models._hub import resolve_hub
from kcpp.models._hub_source import HubSource, is_on_hub
from kcpp.models._progress import Report
from kcpp.models._store import key, models_folder, safe_name


def resolve_url(url: str, report: Report) -> Path:
    try:
        address = urlsplit(url)._replace(fragment="")
    except ValueError as error:
        raise ModelError(f"The model's address is not a valid URL ({error}). Copy it again.") from None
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
        with hub_client(_without_secrets(address)) if on_hub else Client(_without_secrets(address)) as client:
            download_all(client, downloads, paths[0].stem, report)
    return checked_first_part(paths[0])


def _file_name(address: SplitResult) -> str:
    name = safe_name(unquote(address.path.rpartition("/")[2]))
    return name if name.lower().endswith(".gguf") else f"{name}.gguf"


def _without_secrets(address: SplitResult) -> str:
    """Passwords and signed queries stay out of messages, which people paste into bug reports."""
    return address._replace(netloc=address.netloc.rpartition("@")[2], query="").geturl()
