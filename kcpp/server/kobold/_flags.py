"""The flags for stories that the server keeps for its clients."""

import json
from functools import cached_property
from pathlib import Path
from typing import Annotated

from kcpp._errors import RequestError
from kcpp._settings import Flag, InputFile, Settings
from kcpp.server.json_flags import EMBEDDED_JSON, blaming, is_written_out, read_json
from kcpp.server.kobold._save_file import SaveFile

_SUFFIX = ".jsondb"


class StoryFlags(Settings):
    preloadstory: Annotated[
        str, EMBEDDED_JSON, Flag("--preloadstory", "stories", "FILE"), InputFile(unless=is_written_out)
    ] = ""
    """A story in JSON, which clients such as Kobold Lite open when they connect."""

    def check(self) -> None:
        _ = self.story_json

    @cached_property
    def story_json(self) -> str:
        if not self.preloadstory:
            return "{}"
        with blaming("preloadstory", self.preloadstory):
            if not isinstance(story := read_json(self.preloadstory), dict):
                raise RequestError("should be a JSON object")
        return json.dumps(story)


class SharingFlags(Settings):
    savedatafile: Annotated[str, Flag("--savedatafile", "server", "FILE")] = ""
    """Keep 12 save slots for clients in this file. `.jsondb` is added to a name without it."""
    multiplayer: Annotated[bool, Flag("--multiplayer", "server")] = False
    """Let clients such as Kobold Lite write one story together. It lasts until the server stops."""

    def check(self) -> None:
        if save_file := self.save_file:
            with blaming("savedatafile", str(save_file.path)):
                save_file.check()

    @property
    def save_file(self) -> SaveFile | None:
        if not (name := self.savedatafile):
            return None
        return SaveFile(Path(name if name.lower().endswith(_SUFFIX) else name + _SUFFIX).expanduser())
