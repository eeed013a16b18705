"""The parsers that are written in Python, under Atheris. Each may raise only the error that its callers explain."""

import base64
import contextlib
import io
import json
import os
import random
import sys
import tempfile
import warnings
import zipfile
from pathlib import Path

import atheris

# The editable install's finder would come before Atheris's. The packages are in the working folder too.
sys.meta_path[:] = [each for each in sys.meta_path if "editable" not in str(type(each).__module__)]

with atheris.instrument_imports(include=["kcpp", "otherarch"]):
    import otherarch
    import otherarch._checkpoint
    import otherarch._legacy._families
    import otherarch._writer
    from kcpp._errors import KcppError
    from kcpp.cli.given import Given
    from kcpp.engine.bans import read_ban_file
    from kcpp.launcher.remembered import Remembered
    from kcpp.launcher.setup import Setup
    from kcpp.models import inspect_gguf
    from kcpp.server.kobold._save_file import SaveFile
    from kcpp.stories import database_file, stories
    from kcpp.stories.formats import exporting, png
    from kcpp.stories.formats.importing import import_file
    from kcpp.stories.schema import MIGRATIONS

from tests.fuzz.json_mutation import mutated
from tests.fuzz.seeds import CHECKPOINT_FILES, CONFIG_KINDS, SEPARATOR
from tests.otherarch.checkpoints import write_checkpoint
from tests.stories.samples import PICTURE


def chosen(choices, label):
    return choices[(label or b"0")[0] % 16 % len(choices)]


class Targets:
    def __init__(self, folder):
        self.folder = folder
        self.checkpoint = write_checkpoint(folder / "checkpoint")
        self.db = database_file.connect(Path(":memory:"))
        database_file.migrate(self.db, folder, MIGRATIONS)

    def old_files(self, data):
        (path := self.folder / "old.bin").write_bytes(data)
        with contextlib.suppress(KcppError):
            inspect_gguf(path)
        with contextlib.suppress(otherarch.ConversionError):
            otherarch.convert_legacy(path, self.folder / "new.gguf")

    def safetensors(self, data):
        label, _, content = data.partition(SEPARATOR)
        sound = (path := self.checkpoint / chosen(CHECKPOINT_FILES, label)).read_bytes()
        if path.suffix == ".safetensors":
            content = len(content).to_bytes(8, "little") + content + sound[8 + int.from_bytes(sound[:8], "little") :]
        path.write_bytes(content)
        with contextlib.suppress(otherarch.ConversionError):
            otherarch.convert(self.checkpoint, self.folder / "new.gguf", "F16")
        path.write_bytes(sound)

    def cards(self, data):
        """What was taken in must come out again, in every form."""
        wrapping, _, content = data.partition(SEPARATOR)
        self.db.execute("BEGIN")
        try:
            taken = import_file(self.db, "file.json", io.BytesIO(wrapped(wrapping, content)))
        except KcppError:
            taken = {"stories": [], "items": []}
        for story in taken["stories"]:
            stories.opened(self.db, story["id"])
            exporting.export_story(self.db, story["id"], "json")
            exporting.export_story(self.db, story["id"], "markdown")
        for item in taken["items"]:
            exporting.export_item(self.db, item["id"], "png" if item["kind"] == "character" else "json")
        self.db.execute("ROLLBACK")

    saves = cards

    def configs(self, data):
        label, _, content = data.partition(SEPARATOR)
        (path := self.folder / (kind := chosen(CONFIG_KINDS, label))).write_bytes(content)
        with contextlib.suppress(KcppError):
            if kind == "kcpps":
                Given.in_file(str(path), lambda _note: None).validated()
            elif kind == "jsondb":
                SaveFile(path).titles()
            elif kind == "launcher.json":
                setup = Setup(remembered := Remembered.load()[0])
                (self.folder / "launcher.unread.json").unlink(missing_ok=True)
                for source in remembered.models:
                    setup.choose(source)
            else:
                read_ban_file(path)


def wrapped(wrapping, content):
    if wrapping == b"png":
        return png.with_texts(PICTURE, (), {"chara": base64.b64encode(content)})
    if wrapping == b"charx":
        with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
            archive.writestr("card.json", content)
        return file.getvalue()
    if wrapping == b"lines":
        with contextlib.suppress(ValueError, TypeError, RecursionError):
            return "\n".join(map(json.dumps, json.loads(content))).encode()
    return content


def mutate(data, most_bytes, seed):
    """Often from a seed again, since most of what the fuzzer collects is refused at its first bytes."""
    chooser = random.Random(seed)
    data = chooser.choice(SEEDS) if chooser.random() < 0.3 else data
    label, separator, content = data.partition(SEPARATOR)
    if chooser.random() < 0.7 and (changed := mutated(content, chooser)):
        return (label + separator + changed)[:most_bytes]
    return atheris.Mutate(data, most_bytes)


def stay_off_the_network(event, _arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise PermissionError("a fuzzed file named an address")


if __name__ == "__main__":
    sys.addaudithook(stay_off_the_network)
    warnings.simplefilter("ignore")
    SEEDS = [path.read_bytes() for path in Path(sys.argv[-1]).glob("seed-*")]
    with tempfile.TemporaryDirectory() as name:
        os.environ["KCPP_HOME"] = name
        target = getattr(Targets(Path(name)), os.environ["KCPP_FUZZ_TARGET"])
        atheris.Setup(sys.argv, target, custom_mutator=mutate)
        atheris.Fuzz()
