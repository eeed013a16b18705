"""Where the single file's Python starts: as the program, or as its worker."""

import os
import sys


def restore_environment() -> None:
    """The loader has read its search path by now. No browser or command that kcpp starts may inherit it."""
    if sys.platform == "linux":
        os.environ.pop("LD_LIBRARY_PATH", None)
        if original := os.environ.pop("LD_LIBRARY_PATH_ORIG", None):
            os.environ["LD_LIBRARY_PATH"] = original
    # The last two would load code from outside the bundle.
    for name in list(os.environ):
        if name.startswith(("_PYI_", "PYINSTALLER_")) or name in ("KCPP_LIBRARY", "GGML_BACKEND_PATH"):
            del os.environ[name]


def main() -> int:
    restore_environment()
    from kcpp._program import WORKER_ARGUMENT

    if sys.argv[1:] == [WORKER_ARGUMENT]:
        from kcpp.engine import worker

        worker.main()
        return 0

    from kcpp import cli

    if len(sys.argv) == 1:  # the launcher, which must not wait for the import below
        return cli.main([])
    from kcpp.cli.desktop import with_flags_for_a_drop

    return cli.main(with_flags_for_a_drop(sys.argv[1:]))


if __name__ == "__main__":
    sys.exit(main())
