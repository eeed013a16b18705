"""The flags that look at a file or at this machine, or lend it to another, in place of serving a model."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from kcpp._settings import Flag, Settings
from kcpp.engine.load_settings import USUAL_RPC_PORT

_RPC = "other machines"


class MachineSettings(Settings):
    analyze: Annotated[str, Flag("--analyze", "instead of serving", "MODEL")] = ""
    """Describe a GGUF file and the memory that it would take with these flags, and exit."""
    list_devices: Annotated[bool, Flag("--listdevices --list-devices --testmemory", "instead of serving")] = False
    """List the GPUs, and the devices of --rpctargets, with their memory, and exit."""
    doctor: Annotated[bool, Flag("--doctor", "instead of serving")] = False
    """Print what a bug report needs, without private text, and exit. A model that is given is tried too."""
    rpc_mode: Annotated[
        Literal["disabled", "host", "connect"] | None, Flag("--rpcmode", _RPC, "MODE", lasting=True)
    ] = None
    """host: lend this machine's devices, and load no model. connect: use --rpctargets (implied). Or disabled."""
    rpc_host: Annotated[str, Flag("--rpchost", _RPC, "ADDRESS", lasting=True)] = "127.0.0.1"
    """The IPv4 address that a host listens on. Default: 127.0.0.1, which no other machine can reach."""
    rpc_port: Annotated[int, Flag("--rpcport", _RPC, lasting=True)] = Field(USUAL_RPC_PORT, ge=0, le=65535)
    """Its port; 0 is any free one. Default: 5551."""
    rpc_devices: Annotated[str, Flag("--rpcdevice", _RPC, "NAMES", lasting=True, joins=True)] = ""
    """The devices to lend, separated by commas, where CPU is one. Default: the GPUs, or else the CPU."""

    @field_validator("rpc_mode", mode="before")
    @classmethod
    def _a_client_connects(cls, mode: Any) -> Any:
        return "connect" if mode == "client" else mode
