"""LoRAs and control vectors: their flags, and the routes that list, load and unload them."""

from kcpp.server.adapters._flags import AdapterFlags, NamedAdapter
from kcpp.server.adapters._routes import routes

__all__ = ["AdapterFlags", "NamedAdapter", "routes"]
