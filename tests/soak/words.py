"""Each conversation's own made-up word, and the search for it where it does not belong."""

import contextlib
import re
import struct
from array import array

# adapter/cache/state_file.cpp has the layout.
_BEFORE_THE_TOKENS = struct.Struct("<32x 16x 36x Q")
_WORD = re.compile(r"ZQ\d{7}QZ")


def word_of(number):
    return f"ZQ{number:07}QZ"


def words_in(text):
    return set(_WORD.findall(text))


class CacheFiles:
    def __init__(self, folder):
        self._folder, self._seen = folder, set()

    def new_ones(self):
        """The tokens of each, without those of pictures."""
        present = set()
        for path in self._folder.glob("*.kcppstate"):
            with contextlib.suppress(FileNotFoundError), path.open("rb") as file:
                present.add(key := (path, path.stat().st_size))
                if key not in self._seen:
                    (length,) = _BEFORE_THE_TOKENS.unpack(file.read(_BEFORE_THE_TOKENS.size))
                    yield [token for token in array("i", file.read(4 * length)) if token >= 0]
        self._seen = present
