"""Plays chats on a model in the test's own process, in the templates that come with llama.cpp's source."""

import dataclasses
import itertools
import json
import os
from pathlib import Path

from kcpp.engine.generation_settings import GenerationSettings
from kcpp.engine.values import Chat, Finished, Request, Text
from tests.support.scripted import BUILD

LLAMA_MODELS = Path(os.environ.get("LLAMA_CPP_SOURCE") or BUILD / "llama.cpp" / "source") / "models"
_ids = itertools.count(1 << 32)


def template(name):
    return (LLAMA_MODELS / "templates" / f"{name}.jinja").read_text()


def tool(name, **types):
    properties = {key: {"type": kind, "description": f"The {key}."} for key, kind in types.items()}
    parameters = {"type": "object", "properties": properties, "required": list(types)}
    return {"type": "function", "function": {"name": name, "description": "Looks it up.", "parameters": parameters}}


def message(role, content, **fields):
    return {"role": role, "content": content, **fields}


def calling(name, call_id="call_1", **arguments):
    call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return message("assistant", None, tool_calls=[call])


def saying(script, **fields):
    """A chat that the scripted model answers with that text."""
    return Chat([message("user", f"[[>{script}]]")], **fields)


@dataclasses.dataclass
class Answer:
    pieces: list
    end: Finished

    @property
    def text(self):
        return "".join(piece.text for piece in self.pieces)

    @property
    def reasoning(self):
        return "".join(piece.reasoning for piece in self.pieces)

    @property
    def deltas(self):
        return [delta for piece in self.pieces for delta in piece.tool_calls]

    @property
    def calls(self):
        """Each call's name and parsed arguments."""
        groups = [list(group) for _, group in itertools.groupby(self.deltas, lambda delta: delta.index)]
        assert [group[0].index for group in groups] == list(range(len(groups)))
        assert all(group[0].id and not any(delta.id or delta.name for delta in group[1:]) for group in groups)
        return [(group[0].name, json.loads("".join(delta.arguments for delta in group))) for group in groups]


def answer(model, chat, stream=True, **settings):
    settings = GenerationSettings(**{"temperature": 0, "max_length": 600, **settings})
    model.submit(next(_ids), Request(chat, settings, stream))
    pieces = []
    while not isinstance(event := model.wait_event()[1], Finished):
        pieces += [event] if isinstance(event, Text) else []
    return Answer(pieces, event)
