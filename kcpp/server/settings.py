"""The flags of the server itself. They hold from launch to exit, whatever model is swapped in."""

import os
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from kcpp._errors import RequestError
from kcpp._settings import INT32_MAX, Flag, Settings

_USUAL_QUEUE = 256
_USUAL_PORTS = {"http": 80, "https": 443}


class ServerSettings(Settings):
    host: Annotated[str, Flag("--host", "server", "ADDRESS")] = "127.0.0.1"
    """The address to listen on. Default: 127.0.0.1, this computer only. 0.0.0.0 is every IPv4 address."""
    port: Annotated[int, Flag("--port", "server")] = Field(5001, ge=0, le=65535)
    """The port to listen on; 0 takes any free one. Default: 5001."""
    ssl: Annotated[list[str], Flag("--ssl", "server", "FILE")] = Field([], max_length=2)
    """Serve HTTPS with this certificate and key, in PEM form. One file may hold both."""
    max_request_size: Annotated[int, Flag("--maxrequestsize", "server", "MB")] = Field(32, ge=1, le=INT32_MAX)
    """The largest request body. Default: 32."""
    multiuser: Annotated[int, Flag("--multiuser", "server", bare="1")] = Field(1, ge=0, le=INT32_MAX)
    """Let N-1 requests wait for a place in the batch, and refuse more. 0: none may wait. Default: 1, which lets 256."""
    rate_limit: Annotated[int, Flag("--ratelimit", "server", "SECONDS")] = Field(0, ge=0, le=INT32_MAX)
    """The least time between two generations from one address."""
    hang_timeout: Annotated[int, Flag("--hangtimeout", "server", "SECONDS")] = Field(120, ge=0, le=INT32_MAX)
    """Restart a model that has work and makes no progress for this long. 0 never does. Default: 120."""
    single_instance: Annotated[bool, Flag("--singleinstance", "server")] = False
    """Take the port over from an earlier kcpp that has this flag too, and give it up to a later one."""

    @property
    def most_waiting(self) -> int:
        return _USUAL_QUEUE if self.multiuser == 1 else max(self.multiuser - 1, 0)


class AccessSettings(Settings):
    password: Annotated[str, Flag("--password", "access", "KEY")] = Field("", repr=False)
    """The key that clients must send. Default: KCPP_PASSWORD from the environment."""
    admin_password: Annotated[str, Flag("--adminpassword", "access", "KEY")] = Field("", repr=False)
    """The key for the admin routes, which opens all others too. Default: KCPP_ADMINPASSWORD from the environment."""
    allowed_origins: Annotated[list[str], Flag("--alloworigin", "access", "ORIGIN")] = []  # noqa: RUF012
    """Web pages that may call the server, such as https://example.com. `null` is a local file, and `*` any page."""
    allowed_hosts: Annotated[list[str], Flag("--allowhost", "access", "NAME")] = []  # noqa: RUF012
    """Further host names that the server answers to, such as a proxy's. `*.example.com` and `*` are patterns."""

    @field_validator("password", "admin_password")
    @classmethod
    def _fits_a_header(cls, key: str) -> str:
        if key != key.strip() or not key.isprintable():
            raise ValueError("cannot be sent by a client: it has a control character, or a space at one end")
        return key

    @field_validator("allowed_origins")
    @classmethod
    def _as_browsers_write_them(cls, origins: list[str]) -> list[str]:
        return [origin if origin in ("*", "null") else _origin_of(origin) for origin in origins]

    @field_validator("allowed_hosts")
    @classmethod
    def _names_alone(cls, hosts: list[str]) -> list[str]:
        for host in hosts:
            if not host or "/" in host or ":" in host:
                raise ValueError(f"{host} should be a name alone, such as example.com")
        return [host.lower() for host in hosts]


def _origin_of(url: str) -> str:
    address = urlsplit(url.lower())
    if not (address.scheme and address.hostname):
        raise ValueError(f"{url} should be like https://example.com or http://localhost:8000")
    return f"{address.scheme}://{address.netloc.removesuffix(f':{_USUAL_PORTS.get(address.scheme)}')}"


class AdminSettings(Settings):
    admin: Annotated[bool, Flag("--admin", "admin")] = False
    """Turn on the admin routes, which swap the model and handle saved states."""
    folder: Annotated[str, Flag("--admindir", "admin", "FOLDER")] = ""
    """The folder of the models and config files that may be swapped in. Default: none, only the first model."""
    base_config: Annotated[str, Flag("--baseconfig", "admin", "FILE")] = ""
    """A config file whose settings lie under those of every file that is swapped in."""
    router_mode: Annotated[bool, Flag("--routermode --autoswapmode", "admin")] = False
    """Swap in the file that a request names as its `model`. Implies --admin."""
    request_timeout: Annotated[int, Flag("--reqtimeout", "admin", "SECONDS")] = Field(600, ge=0, le=INT32_MAX)
    """The longest wait for a swap or a load, and for a client that has gone silent. 0 is no limit. Default: 600."""
    unload_timeout: Annotated[float, Flag("--adminunloadtimeout", "admin", "SECONDS")] = Field(0, ge=0, le=INT32_MAX)
    """Unload the model after this long without a request. The next request loads it again."""

    def check(self) -> None:
        if self.is_on and self.folder and not os.path.isdir(Path(self.folder).expanduser()):  # noqa: PTH112
            raise RequestError(f"{self.folder} is no folder", "folder")

    @property
    def is_on(self) -> bool:
        return self.admin or self.router_mode
