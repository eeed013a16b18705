"""What the server is made of."""

from kcpp._settings import Settings
from kcpp.server import (
    adapters,
    admin,
    anthropic,
    api_docs,
    embeddings,
    kobold,
    monitoring,
    ollama,
    openai,
    pages,
    routing,
    saved_states,
    stories,
)
from kcpp.server.generating import OverflowFlags
from kcpp.server.instruct import InstructFlags
from kcpp.server.streams import StreamFlags

# Each has `routes`, and may have `setup(app)` to put state of its own on the application.
MODULES = (
    kobold,
    openai,
    anthropic,
    ollama,
    embeddings,
    adapters,
    admin,
    saved_states,
    monitoring,
    api_docs,
    pages,
    stories,
    routing,
)

# Each field that has a `Flag` is a flag and a key of config files.
FLAG_GROUPS: tuple[type[Settings], ...] = (
    adapters.AdapterFlags,
    embeddings.EmbeddingFlags,
    InstructFlags,
    OverflowFlags,
    StreamFlags,
    kobold.StoryFlags,
    kobold.SharingFlags,
)
