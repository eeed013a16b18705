"""--rpcmode host: lends this machine's devices until Ctrl+C."""

import errno
import ipaddress
import os
import signal
import socket
import sys
import threading
from concurrent.futures import Future, wait

import kcpp
from kcpp._errors import KcppError, RequestError
from kcpp.cli.flags import UsageError
from kcpp.cli.given import Given
from kcpp.cli.machine_settings import MachineSettings
from kcpp.cli.settings import ProgramSettings
from kcpp.cli.wording import size
from kcpp.engine.library import Library
from kcpp.engine.load_settings import LoadSettings
from kcpp.engine.rpc import RpcHost

_NO_AUTHENTICATION = "The RPC protocol has no authentication and no encryption."


def lend_devices(given: Given) -> None:
    flags = given.validated()
    machine, load = flags[MachineSettings], flags[LoadSettings]
    address, port = _free_address(machine, given)
    library = Library(flags[ProgramSettings].debugmode == 1, load.log_level)
    try:
        host = RpcHost(library, f"{address}:{port}", machine.rpc_devices, load.threads)
    except RequestError as error:
        raise UsageError(f"{given.label('rpcdevice')}: {error.problem}") from None
    serving = _start(host, address, port)

    is_private = ipaddress.ip_address(address).is_loopback
    who = "Any program on this machine" if is_private else "Anyone who can reach this port"
    advice = "--rpchost opens it to other machines." if is_private else "Keep it to a network that you trust."
    reachable_at = socket.gethostname() if ipaddress.ip_address(address).is_unspecified else address
    lines = [
        f"kcpp     {kcpp.__version__}",
        *(f"Device   {each.name}: {each.description}, {size(each.free)} free" for each in host.devices),
        f"Warning  {_NO_AUTHENTICATION} {who} can take over this process. {advice}",
        f"Ready    {address}:{port} (clients: --rpctargets {reachable_at}:{port}). Ctrl+C stops.",
    ]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        print("\n".join(lines), flush=True)
        while not wait([serving], timeout=1).done:  # Windows delivers Ctrl+C only between waits
            pass
    except KeyboardInterrupt:
        print("Stopped.", flush=True)
        os._exit(0)  # an orderly exit would free the backends under a thread that may be computing
    serving.result()


def _free_address(settings: MachineSettings, given: Given) -> tuple[str, int]:
    """llama.cpp gives no reason when it cannot listen, and takes no name, so both are settled here."""
    try:
        with socket.socket() as trial:
            if sys.platform != "win32":
                trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            trial.bind((settings.rpc_host.strip() or "127.0.0.1", settings.rpc_port))
            address, port = trial.getsockname()
    except (OSError, TypeError, UnicodeError) as error:
        if getattr(error, "errno", None) in (errno.EADDRINUSE, errno.EACCES):
            raise KcppError(f"Port {settings.rpc_port} is in use, or not allowed. --rpcport chooses another.") from None
        raise UsageError(f"{given.label('rpchost')}: {settings.rpc_host} is no IPv4 address of this machine.") from None
    return address, port


def _start(host: RpcHost, address: str, port: int) -> Future[None]:
    """Returns once the host accepts connections."""
    serving: Future[None] = Future()

    def serve() -> None:
        try:
            host.serve()
        except KcppError as error:
            serving.set_exception(error)

    threading.Thread(target=serve, daemon=True).start()
    while not wait([serving], timeout=0.01).done:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1" if address == "0.0.0.0" else address, port)) == 0:
                return serving
    serving.result()
    return serving
