"""From settings to a command line."""

import re
import shlex
import subprocess
import sys
from collections.abc import Mapping
from typing import Any

from kcpp.cli.given import PASSWORD_VARIABLES
from kcpp.launcher.form import plain

# Other users of the computer can read a command line, and people paste one when they ask for help.


def arguments_for(values: Mapping[str, Any]) -> list[str]:
    arguments = []
    for key, value in values.items():
        if key in PASSWORD_VARIABLES or value is False:
            continue
        if value is True:
            arguments.append(f"--{key}")
        elif isinstance(value, list):
            arguments += [f"--{key}", *map(plain, value)]
        elif plain(value).startswith("-") and not re.fullmatch(r"-[\d.]+", plain(value)):
            arguments.append(f"--{key}={value}")
        else:
            arguments += [f"--{key}", plain(value)]
    return arguments


def secrets_in(values: Mapping[str, Any]) -> dict[str, str]:
    return {name: values[key] for key, name in PASSWORD_VARIABLES.items() if key in values}


def command_line(values: Mapping[str, Any]) -> str:
    hidden = [word for key in PASSWORD_VARIABLES if key in values for word in (f"--{key}", "YOUR_PASSWORD")]
    words = ["kcpp", *arguments_for(values), *hidden]
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)
