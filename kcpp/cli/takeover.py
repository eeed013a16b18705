"""--singleinstance: asks the server that has the port to stop, and waits for the port."""

import contextlib
import http.client
import ssl
import time

from kcpp._settings import Flags
from kcpp.server.admin import SHUTDOWN_PATH
from kcpp.server.listener import Listener, PortInUseError
from kcpp.server.settings import AccessSettings, ServerSettings

_SECONDS_TO_ANSWER = 5
_SECONDS_TO_STOP = 300  # it may have a large cache to write


def take_over(flags: Flags) -> Listener:
    server = flags[ServerSettings]
    try:
        return Listener(server.host, server.port)
    except PortInUseError:
        if not _ask_to_stop(server, flags[AccessSettings].password):
            raise
    deadline = time.monotonic() + _SECONDS_TO_STOP
    while time.monotonic() < deadline:
        with contextlib.suppress(PortInUseError):
            return Listener(server.host, server.port)
        time.sleep(0.1)
    return Listener(server.host, server.port)


def _ask_to_stop(server: ServerSettings, password: str) -> bool:
    host = "::1" if ":" in server.host else "127.0.0.1"
    connection = http.client.HTTPConnection(host, server.port, timeout=_SECONDS_TO_ANSWER)
    if server.ssl:
        # The certificate is made out to the server's public name, not to loopback.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        connection = http.client.HTTPSConnection(host, server.port, timeout=_SECONDS_TO_ANSWER, context=context)
    with contextlib.closing(connection):
        try:
            connection.request("POST", SHUTDOWN_PATH, b"{}", {"Authorization": f"Bearer {password}".encode()})
            answer = connection.getresponse()
            return answer.status == http.HTTPStatus.OK and b"true" in answer.read(100)
        except (OSError, http.client.HTTPException):
            return False
