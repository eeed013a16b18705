"""HTTP for downloads: which failures are worth another try, and what to tell the user about the rest."""

import math
import re
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from typing import Any, Self, TypeVar

import requests
from urllib3.exceptions import InvalidHeader, ReadTimeoutError
from urllib3.util import Retry

from kcpp._errors import ModelError
from kcpp.models._preferences import checks_certificates
from kcpp.models._progress import WAITING, Progress, Report

TIMEOUT_SECONDS = 30
RETRY_DELAYS = (0.0, 0.5, 1.0, 2.0, 4.0)
_CONNECT_SECONDS = 10
_LONGEST_WAIT = 300  # Hugging Face counts requests over five minutes
_WAIT_STEP_SECONDS = 0.1
_DENIED = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)

T = TypeVar("T")


class NotFoundError(ModelError):
    pass


class TransientError(Exception):
    """Another try may work, after the `seconds` that the server asked for. The message is the cause."""

    def __init__(self, cause: str, next_step: str = "Check the network and try again.", seconds: float = 0) -> None:
        super().__init__(cause)
        self.next_step, self.seconds = next_step, seconds


def _seconds_asked_for(response: requests.Response) -> float:
    """Hugging Face says when its window ends in RateLimit, as `"api";r=0;t=55`. Others send Retry-After."""
    if window := re.search(r"\br=0\s*;\s*t=(\d{1,9})", response.headers.get("RateLimit", "")):
        return int(window[1])
    with suppress(InvalidHeader, ValueError, OverflowError):
        return Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
    return 0


class Client:
    """Requests for one model, which `label` names in errors. The token never follows a redirect to another host."""

    def __init__(
        self,
        label: str,
        token: str | None = None,
        when_denied: str = "Check the address, and that it needs no sign-in.",
        timeout: float = TIMEOUT_SECONDS,
        when_limited: str = "",
    ) -> None:
        self.label = label
        self._token = token
        self._when_denied, self._when_limited = when_denied, when_limited
        self._while_held_off: Callable[[], object] | None = None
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

    def reporting(self, report: Report) -> Self:
        """So that a long wait is seen, and can be cancelled."""
        self._while_held_off = lambda: report(Progress(WAITING, self.label, 0, None))
        return self

    def failure(self, cause: str, next_step: str, kind: type[ModelError] = ModelError) -> ModelError:
        return kind(f"Cannot download {self.label}: {cause}. {next_step}")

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
            has_stalled = any(isinstance(each, ReadTimeoutError) for each in error.args)
            raise TransientError(
                "the transfer stalled" if has_stalled else "the connection to the server failed"
            ) from error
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
                if (delay := next(delays, None)) is None or error.seconds > _LONGEST_WAIT:
                    raise self.failure(str(error), error.next_step) from error
                report = self._while_held_off if error.seconds > delay and self._while_held_off else poll
                until = time.monotonic() + max(delay, error.seconds)
            while time.monotonic() < until:
                time.sleep(_WAIT_STEP_SECONDS)
                report()

    def _authorize(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self._token}"
        return request

    def _check_status(self, response: requests.Response) -> None:
        status = response.status_code
        cause = f"the server answered {status} {response.reason}".rstrip()
        if status in _DENIED:
            said = " ".join(response.headers.get("X-Error-Message", "").split())[:300].rstrip(".")  # Hugging Face's
            kind = NotFoundError if status == HTTPStatus.NOT_FOUND else ModelError
            raise self.failure(f"{cause} ({said})" if said and said.isprintable() else cause, self._when_denied, kind)
        if status == HTTPStatus.TOO_MANY_REQUESTS:
            seconds = _seconds_asked_for(response)
            wait = f"{math.ceil(seconds / 60)} minutes" if seconds > _LONGEST_WAIT else "a few minutes"
            raise TransientError(cause, f"Try again in {wait}. {self._when_limited}".strip(), seconds)
        if status == HTTPStatus.REQUEST_TIMEOUT or status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            raise TransientError(cause, "Try again later.", _seconds_asked_for(response))
        if status not in (HTTPStatus.OK, HTTPStatus.PARTIAL_CONTENT, HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE):
            raise self.failure(cause, "Check the address.")
