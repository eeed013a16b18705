"""`make pins`: adds what is new to the pins. It changes nothing in a file whose pins are broken."""

import sys

from tests.promises.pinning import PINS, as_text, broken, pinned
from tests.promises.test_pins import SURFACES

problems = []
for name in sys.argv[1:] or SURFACES:
    today = SURFACES[name]()
    problems += (found := broken(pinned(name), today))
    if not found:
        (PINS / f"{name}.txt").write_text(as_text(today), encoding="utf-8")
sys.exit("\n".join(problems) or None)
