"""HTTP for downloads: which failures are worth another try, and what to tell the user about the rest."""

import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any, Self, TypeVar

import requests

from kcpp._errors import ModelError
from kcpp.models._preferences import checks_certificates

TIMEOUT_SECONDS = 30
RETRY_DELAYS = (0.0, 0.5, 1.0, 2.0, 4.0)
_CONNECT_SECONDS = 10
_WAIT_STEP_SECONDS = 0.1
_DENIED = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)
_BUSY = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)

T = TypeVar("T")


class TransientError(Exception):
    """Another try may work. The message is the cause."""


class Client:
    """Requests for one model, which `label` names in errors. The token never follows a redirect to another host."""

    def __init__(
        self,
        label: str,
        token: str | None = None,
        when_denied: str = "Check the address, and that it needs no sign-in.",
        timeout: float = TIMEOUT_SECONDS,
    ) -> None:
        self.label = label
        self._token = token
        self._when_denied = when_denied
        self._timeout = (_CONNECT_SECONDS, timeout)
        self._verify = None if checks_certificates.get() else False
        if self._verify is False:
            warnings.filterwarnings("ignore", "Unverified HTTPS request")
        self._session = requests.Session()
        # Byte ranges and sizes must be those of the file itself.
        self._session.headers.update({"User-Agent": "kcpp", "Accept-Encoding": "identity"})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._session.close()

    def failure(self, cause: str, next_step: str) -> ModelError:
        return ModelError(f"Cannot download {self.label}: {cause}. {next_step}")

    @contextmanager
    def get(self, url: str, headers: dict[str, str] | None = None) -> Iterator[requests.Response]:
        """A streamed response that succeeded or refused a range. Faults in reading its body are translated too."""
        auth = self._authorize if self._token else None
        try:
            with self._session.get(
                url, headers=headers, auth=auth, stream=True, timeout=self._timeout, verify=self._verify
            ) as response:
                self._check_status(response)
                yield response
        except requests.exceptions.SSLError as error:
            if "CERTIFICATE" not in str(error).upper():
                raise TransientError("the secure connection failed") from error
            raise self.failure(
                "the server's certificate is not trusted", "Behind a proxy, set REQUESTS_CA_BUNDLE to its certificate."
            ) from error
        except requests.Timeout as error:
            raise TransientError("the server did not answer in time") from error
        except requests.exceptions.ChunkedEncodingError as error:
            raise TransientError("the connection was cut") from error
        except requests.ConnectionError as error:
            raise TransientError("the connection to the server failed") from error
        except (requests.RequestException, ValueError) as error:  # urllib3 raises the latter for a bad host name
            raise self.failure(f"the request failed ({type(error).__name__})", "Check the address.") from error

    def get_json(self, url: str) -> tuple[Any, str | None]:
        """The answer, and the address of its next page. Raises ValueError if it is not JSON."""

        def attempt() -> tuple[Any, str | None]:
            with self.get(url) as response:
                _ = response.content
            return response.json(), response.links.get("next", {}).get("url")

        return self.retry(attempt, lambda: 0)

    def retry(self, attempt: Callable[[], T], poll: Callable[[], int]) -> T:
        """Try until several attempts in a row get no further. `poll` says how far that is, and may raise to cancel."""
        delays, furthest = iter(RETRY_DELAYS), poll()
        while True:
            try:
                return attempt()
            except TransientError as error:
                if (reached := poll()) > furthest:
                    delays, furthest = iter(RETRY_DELAYS), reached
                if (delay := next(delays, None)) is None:
                    raise self.failure(str(error), "Check the network and try again.") from error
            until = time.monotonic() + delay
            while time.monotonic() < until:
                time.sleep(_WAIT_STEP_SECONDS)
                poll()

    def _authorize(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self._token}"
        return request

    def _check_status(self, response: requests.Response) -> None:
        status = response.status_code
        cause = f"the server answered {status} {response.reason}".rstrip()
        if status in _DENIED:
            raise self.failure(cause, self._when_denied)
        if status in _BUSY or status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            raise TransientError(cause)
        if status not in (HTTPStatus.OK, HTTPStatus.PARTIAL_CONTENT, HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE):
            raise self.failure(cause, "Check the address.")
