"""The launcher's estimate beside the peak of the real server and its worker."""

import contextlib
import re
from pathlib import Path

import psutil

from kcpp.launcher.command import arguments_for
from kcpp.launcher.estimate import forecast
from kcpp.launcher.facts import facts_of
from tests.support.servers import Server


def peak_of(process):
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])


def estimated_and_measured(model, **settings):
    """The prompt fills a whole batch, which is when the working memory is used. Drafting stays on, as for users."""
    # The pool grows with the free memory, which other programs would change between the two.
    values = {"model": [str(model)], "threads": 1, "rambudget": 16384, **settings}
    (ram,) = forecast(facts_of(str(model)), {**values, "usecpu": True}).needs
    with contextlib.closing(
        Server(None, *arguments_for(values), "--usecpu", "--draftamount", 32, scripted=False)
    ) as server:
        server.generate(" ".join(map(str, range(170))), max_length=4)
        process = psutil.Process(server.process.pid)
        return ram.total, sum(map(peak_of, (process, *process.children(recursive=True))))
