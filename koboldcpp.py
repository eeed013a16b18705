#!/usr/bin/env python3
"""Runs kcpp from a checkout, the same as the installed `kcpp` command."""

import os
import sys
from pathlib import Path

if __name__ == "__main__":
    # `make` puts the dependencies in .venv, so any Python hands over to that one.
    venv = Path(__file__).resolve().parent / ".venv"
    if (venv / "bin" / "python").exists() and Path(sys.prefix).resolve() != venv.resolve():
        os.execv(venv / "bin" / "python", [str(venv / "bin" / "python"), *sys.argv])
    try:
        from kcpp.cli import main

        sys.exit(main())
    except ModuleNotFoundError as missing:
        sys.exit(f"kcpp: the package {missing.name} is missing. Run `make` in {venv.parent} first.")
