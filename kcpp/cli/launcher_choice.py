"""Whether these flags mean the launcher."""

from kcpp._settings import Flags
from kcpp.cli.flags import UsageError
from kcpp.cli.given import Given
from kcpp.cli.machine_settings import MachineSettings
from kcpp.cli.settings import ModelChoice, ProgramSettings
from kcpp.launcher import NoWindowError, open_launcher
from kcpp.models import STARTER_MODEL
from kcpp.server.embeddings import EmbeddingFlags


def ran_the_launcher(flags: Flags, given: Given, notes: list[str]) -> bool:
    """Without a display, a model that is given is served all the same."""
    program, machine, choice = flags[ProgramSettings], flags[MachineSettings], flags[ModelChoice]
    serves = program.serves and not (machine.analyze or machine.list_devices or machine.rpc_mode == "host")
    knows_what = any(choice.model) or choice.no_model or flags[EmbeddingFlags].names_a_model
    is_skipped = program.skip_launcher and "showgui" not in given.typed
    if not serves or is_skipped or (knows_what and not program.show_launcher):
        return False
    try:
        open_launcher(given.values, notes)
    except NoWindowError as reason:
        if not knows_what:
            start = f"To start from here with a small one: kcpp --model {STARTER_MODEL} --launch"
            raise UsageError(f"No model given, and the launcher cannot open, since {reason}. {start}") from None
        notes.append(f"--showgui has no effect, since {reason}.")
        return False
    return True
