"""Claims the port before the model loads, so that a taken one is reported at once, and opens it only afterwards."""

import errno
import ipaddress
import os
import socket

from kcpp._errors import KcppError


class ListenError(KcppError):
    pass


class PortInUseError(ListenError):
    pass


class Listener:
    def __init__(self, host: str, port: int) -> None:
        self._host, self._port = host, port
        self.sockets: list[socket.socket] = []
        try:
            addresses = socket.getaddrinfo(host or None, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
        except (socket.gaierror, UnicodeError):
            raise ListenError(f"--host {host} is no address or known host name.") from None
        failure: OSError | None = None
        for family, address in sorted({(family, str(address[0])) for family, *_, address in addresses}):
            try:
                self._bind(family, address)
            except OSError as error:
                failure = error
                # A name may stand for an IPv6 address too, on a machine that has none.
                if error.errno not in (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT):
                    self.close()
                    break
        if failure and not self.sockets:
            raise self._explain(failure)

    def open(self) -> None:
        try:
            for each in self.sockets:
                each.listen()
        except OSError as error:
            raise self._explain(error) from None

    def close(self) -> None:
        while self.sockets:
            self.sockets.pop().close()

    def url(self, scheme: str) -> str:
        address = self._addresses()[0]
        host = "localhost" if address.is_unspecified else f"[{address}]" if address.version == 6 else str(address)
        return f"{scheme}://{host}:{self._port}"

    @property
    def is_loopback(self) -> bool:
        return all(address.is_loopback for address in self._addresses())

    def _addresses(self) -> list[ipaddress.IPv4Address | ipaddress.IPv6Address]:
        return [ipaddress.ip_address(each.getsockname()[0]) for each in self.sockets]

    def _bind(self, family: socket.AddressFamily, address: str) -> None:
        bound = socket.socket(family, socket.SOCK_STREAM)
        try:
            # Lets a restart take the port at once. On Windows it would let two servers share it.
            if os.name == "posix":
                bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            if family == socket.AF_INET6:
                bound.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
            bound.bind((address, self._port))
        except OSError:
            bound.close()
            raise
        self._port = bound.getsockname()[1]
        self.sockets.append(bound)

    def _explain(self, error: OSError) -> ListenError:
        if error.errno == errno.EADDRINUSE:
            return PortInUseError(f"Port {self._port} is in use. Stop what is using it, or pick another with --port.")
        return ListenError(f"Cannot listen on {self._host or 'all addresses'}, port {self._port}: {error.strerror}.")
