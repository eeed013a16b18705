"""Where the user's data and the program's own resources are."""

import os
from pathlib import Path

import platformdirs

_PACKAGE = Path(__file__).resolve().parent


def data_folder() -> Path:
    """The platform's folder for user data, or KCPP_HOME when that is set. It may not exist yet."""
    home = os.environ.get("KCPP_HOME")
    return Path(home).expanduser().absolute() if home else platformdirs.user_data_path("kcpp", appauthor=False)


def cache_folder() -> Path:
    """The same for what can be made again, which backups tend to leave out."""
    return data_folder() / "cache" if os.environ.get("KCPP_HOME") else platformdirs.user_cache_path("kcpp", False)


def resource_folder() -> Path:
    """embd_res: inside the package when installed from a wheel, beside it in a checkout."""
    installed = _PACKAGE / "embd_res"
    return installed if installed.is_dir() else _PACKAGE.parent / "embd_res"


def is_remote(source: str) -> bool:
    """Of what may be a path, a URL or a name on Hugging Face."""
    return source.lower().startswith(("hf:", "http://", "https://"))
