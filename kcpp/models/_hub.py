"""Models on Hugging Face: from the store when they are there, and otherwise fetched into it."""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import otherarch
from kcpp._errors import ModelError
from kcpp.models._conversion import Conversion
from kcpp.models._gguf_file import checked_first_part, part_names
from kcpp.models._hub_choice import GgufChoice, SafetensorsChoice, choose
from kcpp.models._hub_listing import BRANCH, HubFile, Listing, repository_folder, store_listing, stored_listings
from kcpp.models._hub_source import HubSource
from kcpp.models._progress import Report
from kcpp.models._projector_names import best_first, is_projector, projector_for
from kcpp.models._store import key, models_folder, safe_name

if TYPE_CHECKING:
    from kcpp.models._download import Download

_Choice = GgufChoice | SafetensorsChoice
_Test = Callable[[HubSource, _Choice], bool]


def resolve_hub(source: HubSource, report: Report) -> Path:
    return _as_gguf(source, _obtain(source, report, _is_stored), report)


def stored_hub_file(source: str) -> Path | None:
    """The GGUF file that an hf: name stands for, if it is in the store. This asks no server."""
    with contextlib.suppress(ModelError, OSError):
        named = HubSource.parse(source)
        for listing in stored_listings(named.repository):
            with contextlib.suppress(ModelError):
                choice = choose(named, listing)
                path = _paths(named, choice)[0] if isinstance(choice, GgufChoice) else _conversion(named, choice).path
                if _is_stored(named, choice) and path.is_file():
                    return path
    return None


def stored_hub_models() -> dict[str, Path]:
    """The downloaded GGUF files, by the names that also find their projectors."""
    names = {
        f"{HubSource(listing.repository).label}/{file}"
        for folder in models_folder().glob("hub/*--*")
        for here in [{path.name for path in folder.glob("*/*.gguf")}]
        for listing in stored_listings(folder.name.replace("--", "/", 1))
        for file in listing.files
        if file.rpartition("/")[2] in here and part_names(file)[0] == file
    }
    return {name: path for name in sorted(names) if (path := stored_hub_file(name))}


def download_hub(source: HubSource, report: Report) -> Path:
    """The model's file, or its folder of safetensors, which is not converted."""
    choice = _obtain(source, report, _is_downloaded)
    return _as_gguf(source, choice, report) if isinstance(choice, GgufChoice) else _download_folder(source, choice)


def _obtain(source: HubSource, report: Report, is_at_hand: _Test) -> _Choice:
    for listing in stored_listings(source.repository):
        try:
            choice = choose(source, listing)
        except ModelError:
            continue  # the repository may have gained the file since
        if is_at_hand(source, choice):
            return choice
    return _fetch(source, report, is_at_hand)


def fetch_peft_folder(source: HubSource, report: Report) -> Path | None:
    """None unless the name means a LoRA that PEFT has saved."""
    if source.file or source.quant:
        return None
    for listing in stored_listings(source.repository):
        if not (choice := _peft_files(listing)):
            return None
        if all(path.is_file() for path in _paths(source, choice)):
            return _download_folder(source, choice)

    from kcpp.models._download import download_all
    from kcpp.models._hub_api import fetch_listing, hub_client

    with hub_client(source.label).reporting(report) as client:
        listing = fetch_listing(client, source.repository)
        store_listing(source.repository, listing)
        if choice := _peft_files(listing):
            download_all(client, _downloads(source, listing, choice), source.repository.rpartition("/")[2], report)
    return _download_folder(source, choice) if choice else None


def _peft_files(listing: Listing) -> SafetensorsChoice | None:
    settings, weights = (listing.files.get(name) for name in (otherarch.LORA_SETTINGS, otherarch.LORA_WEIGHTS))
    return SafetensorsChoice(listing.repository, [settings], [weights], "F16") if settings and weights else None


def fetch_projector(source: HubSource, report: Report) -> Path | None:
    """For a GGUF model that has been resolved. One from safetensors gets its own as it is converted."""
    for listing in stored_listings(source.repository):
        with contextlib.suppress(ModelError):
            choice = choose(source, listing)
            if _is_stored(source, choice):
                break
    else:
        return None
    projectors = best_first(list(filter(is_projector, listing.files)))
    if not projectors or not isinstance(choice, GgufChoice):
        return None
    file = listing.files[projector_for(choice.parts[0].path, listing.files) or projectors[0]]
    (path,) = _paths(source, GgufChoice([file]))
    if not path.is_file():
        from kcpp.models._download import download_all
        from kcpp.models._hub_api import fetch_listing, hub_client

        with hub_client(source.label).reporting(report) as client:
            if listing.commit == BRANCH:  # which may have moved on since the model was fetched
                store_listing(source.repository, listing := fetch_listing(client, source.repository))
            downloads = _downloads(source, listing, GgufChoice([listing.files.get(file.path, file)]))
            download_all(client, downloads, path.stem, report)
        return downloads[0].path
    return path


def _download_folder(source: HubSource, choice: _Choice) -> Path:
    """Keyed on content, so that a commit that only edits the README does not restart a download."""
    return repository_folder(source.repository) / key([(file.path, file.git_id) for file in _files(choice)])


def _files(choice: _Choice) -> list[HubFile]:
    return choice.parts if isinstance(choice, GgufChoice) else choice.settings + choice.weights


def _paths(source: HubSource, choice: _Choice) -> list[Path]:
    folder = _download_folder(source, choice)
    nested = choice.settings if isinstance(choice, SafetensorsChoice) else []  # under names that the converter chose
    return [
        folder / (file.path if file in nested else safe_name(file.path.rpartition("/")[2])) for file in _files(choice)
    ]


def _conversion(source: HubSource, choice: SafetensorsChoice) -> Conversion:
    name = choice.repository.rpartition("/")[2]
    return Conversion(
        HubSource(choice.repository).label, name, choice.output_type, _download_folder(source, choice).name
    )


def _is_stored(source: HubSource, choice: _Choice) -> bool:
    if isinstance(choice, SafetensorsChoice) and _conversion(source, choice).path.is_file():
        return True
    return _is_downloaded(source, choice)


def _is_downloaded(source: HubSource, choice: _Choice) -> bool:
    return all(path.is_file() for path in _paths(source, choice))


def _as_gguf(source: HubSource, choice: _Choice, report: Report) -> Path:
    if isinstance(choice, GgufChoice):
        return checked_first_part(_paths(source, choice)[0])
    return _conversion(source, choice).run(_download_folder(source, choice), report)


def _downloads(source: HubSource, listing: Listing, choice: _Choice) -> "list[Download]":
    from kcpp.models._download import Download
    from kcpp.models._hub_api import file_url

    is_pinned = listing.commit != BRANCH
    return [
        Download(file_url(source.repository, listing.commit, file.path), path, file.size, file.sha256, is_pinned)
        for file, path in zip(_files(choice), _paths(source, choice), strict=True)
    ]


def _fetch(source: HubSource, report: Report, is_at_hand: _Test) -> _Choice:
    from kcpp.models._download import download_all
    from kcpp.models._hub_api import fetch_listing, hub_client

    with hub_client(source.label).reporting(report) as client:
        listing = fetch_listing(client, source.repository)
        choice = choose(source, listing)
        store_listing(source.repository, listing)
        downloads = _downloads(source, listing, choice)
        if isinstance(choice, GgufChoice):
            download_all(client, downloads, downloads[0].path.stem, report)
        elif not is_at_hand(source, choice):
            conversion = _conversion(source, choice)
            total = sum(file.size for file in _files(choice))
            # The small files first: a model that cannot be converted is refused before its gigabytes are fetched.
            download_all(client, downloads[: len(choice.settings)], conversion.model_name, report, total)
            conversion.check_settings(_download_folder(source, choice))
            download_all(client, downloads, conversion.model_name, report)
    return choice
