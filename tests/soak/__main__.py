"""`make soak`: two servers side by side, one on the scripted runner and one with tiny random models on llama.cpp."""

import argparse
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tests.soak.soaking import soak


def run(minutes, is_scripted):
    with tempfile.TemporaryDirectory() as folder:
        return soak(Path(folder), 60 * minutes, is_scripted)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    minutes, problems = parser.parse_args().minutes, []
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")
    with ProcessPoolExecutor(2) as processes:
        for name, outcome in zip(
            ("Scripted", "llama.cpp"), processes.map(run, [minutes] * 2, (True, False)), strict=True
        ):
            print(f"{name}: {', '.join(f'{count:,} {kind}' for kind, count in sorted(outcome.counts.items()))}")
            for (process, measure), (before, after) in outcome.levels.items():
                print(f"  {process}, {measure}: {before:.1f} after warm-up, {after:.1f} at the end")
            found = (*outcome.problems, *outcome.growths(share=0.02, megabytes=2), *outcome.untried(name == "Scripted"))
            problems += [f"{name}: {each}" for each in found]
    sys.exit("\n".join(problems[:40]) or None)
