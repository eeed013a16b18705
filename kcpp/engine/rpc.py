"""Both ends of llama.cpp's RPC backend, as far as they are Python's business."""

import contextlib
import json
import socket

import psutil

from kcpp.engine import machine
from kcpp.engine.library import Library
from kcpp.engine.load_marshal import LoadMarshaller
from kcpp.engine.memory_use import Device
from kcpp.engine.placement_settings import listed

# After 10 silent seconds, 4 probes 5 seconds apart. macOS has its own name for the first.
_PROBING = {"TCP_KEEPIDLE": 10, "TCP_KEEPALIVE": 10, "TCP_KEEPINTVL": 5, "TCP_KEEPCNT": 4}


class RpcHost:
    """Lends this process's devices. Raises RequestError for a name that is no device's."""

    def __init__(self, library: Library, address: str, devices: str, threads: int) -> None:
        self._library = library
        self._marshaller = LoadMarshaller(library)
        self._options = self._marshaller.rpc_options(address, devices, threads or machine.thread_limit() or 0)
        (text,) = library.fetch(library.c.kcpp_rpc_devices, self._options, rooms=[1 << 16])
        self.devices = [Device(**device) for device in json.loads(text)]

    def serve(self) -> None:
        """Blocks, and cannot be interrupted. It ends only by raising EngineError."""
        self._library.call(self._library.c.kcpp_rpc_serve, self._options)


def probe_hosts_when_silent(rpc_hosts: str) -> None:
    """A host that loses power or its network closes no connection, and llama.cpp would wait for it without end."""
    ports = {int(address.rpartition(":")[2]) for address in listed(rpc_hosts)}
    with contextlib.suppress(psutil.Error, OSError):
        for connection in psutil.Process().net_connections("tcp4") if ports else ():
            if connection.raddr and connection.raddr.port in ports and connection.fd >= 0:  # Windows gives no fd
                with socket.fromfd(connection.fd, socket.AF_INET, socket.SOCK_STREAM) as same:
                    same.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
                    for name in filter(lambda name: hasattr(socket, name), _PROBING):
                        same.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), _PROBING[name])
