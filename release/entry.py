"""Where the single file's Python starts: as the program, or as its worker."""

import contextlib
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


def run_dropped(arguments: list[str]) -> int:
    """No terminal would show what is wrong with a dropped config file, so the launcher does."""
    from kcpp import cli
    from kcpp._errors import KcppError
    from kcpp.cli.flags import parse_arguments
    from kcpp.cli.given import at_launch
    from kcpp.launcher import NoWindowError, open_launcher

    try:
        at_launch(parse_arguments(arguments), lambda _note: None).validated()
    except KcppError as error:
        with contextlib.suppress(NoWindowError):
            open_launcher({}, [f"The dropped file was not opened. {error}"])
            return 0
    return cli.main(arguments)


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

    arguments = with_flags_for_a_drop(sys.argv[1:])
    return cli.main(arguments) if arguments == sys.argv[1:] else run_dropped(arguments)


if __name__ == "__main__":
    sys.exit(main())
