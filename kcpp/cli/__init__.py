"""The command line: flags, the console, and the modes that run in a terminal."""

from kcpp.cli.entry import main

__all__ = ["main"]
