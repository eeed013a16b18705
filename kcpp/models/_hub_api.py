"""Talks to Hugging Face, or to the mirror in HF_ENDPOINT.

huggingface_hub supplies only the token: its downloader throws away a partial file when the process ends.
"""

import os
from urllib.parse import quote, urljoin, urlsplit

from huggingface_hub import get_token

from kcpp.models._http import TIMEOUT_SECONDS, Client, NotFoundError
from kcpp.models._hub_listing import BRANCH, HubFile, Listing
from kcpp.models._hub_source import endpoint, is_on_hub

# To a stranger the hub answers 401 for a repository that does not exist, too.
_DENIED = "Check the name. For a gated or private model, get access on its page and set HF_TOKEN to your token."
_LIMITED = "Hugging Face allows more requests to those who set HF_TOKEN."


def hub_client(label: str) -> Client:
    timeout = os.environ.get("HF_HUB_DOWNLOAD_TIMEOUT", "")
    seconds, token = int(timeout) if timeout.isdecimal() and int(timeout) else TIMEOUT_SECONDS, get_token()
    return Client(label, token, _DENIED, seconds, "" if token else _LIMITED)


def file_url(repository: str, commit: str, path: str) -> str:
    return f"{endpoint()}/{repository}/resolve/{quote(commit)}/{quote(path)}"


def _files_in(client: Client, tree: str) -> dict[str, HubFile]:
    files: dict[str, HubFile] = {}
    page = f"{tree}?recursive=true"
    while True:
        entries, next_page = client.get_json(page)
        for entry in entries:
            if entry["type"] == "file":
                sha256 = (entry.get("lfs") or {}).get("oid", "")
                # The hub masks the checksum of a gated file with asterisks.
                known = sha256 if sha256.isalnum() else None
                files[entry["path"]] = HubFile(entry["path"], int(entry["size"]), entry["oid"], known)
        if not next_page:
            return files
        page = urljoin(page, next_page)
        if not is_on_hub(urlsplit(page)):  # a mirror that passes on the hub's own links
            page = f"{tree}?{urlsplit(page).query}"


def fetch_listing(client: Client, repository: str) -> Listing:
    api = f"{endpoint()}/api/models/{repository}"
    try:
        about, _ = client.get_json(api)
        commit = about["sha"]
        try:
            files = _files_in(client, f"{api}/tree/{quote(commit)}")
        except NotFoundError:  # some mirrors list only the branch, which may be ahead of the commit that they name
            commit, files = BRANCH, _files_in(client, f"{api}/tree/{BRANCH}")
        return Listing(about.get("id", repository), commit, files)
    except (ValueError, KeyError, TypeError, AttributeError):
        raise client.failure(
            f"{endpoint()} did not answer with a list of files", "Check HF_ENDPOINT, or sign in to this network."
        ) from None
