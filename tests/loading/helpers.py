import contextlib
import re
import signal
import subprocess

from kcpp.cli.flags import parse_arguments
from kcpp.cli.given import at_launch
from kcpp.cli.options import options_from
from kcpp.engine.generation_settings import GenerationSettings
from kcpp.engine.load_settings import LoadSettings
from kcpp.engine.native import NativeModel
from kcpp.engine.values import Finished, FinishReason, PromptScores, Request
from tests.support.servers import KCPP, environment

PROMPT = list(range(40, 240, 2))


def settings_from(*words):
    """Through the command line's own parser. A text is split into words."""
    arguments = [each for word in words for each in (word.split() if isinstance(word, str) else [str(word)])]
    given = at_launch(parse_arguments(["toy.gguf", "--threads", "1", *arguments]), print)
    return options_from(given, print).flags[LoadSettings]


def loaded(path, *words):
    no_disk = "" if "--cachedir" in words else "--nodiskcache"
    return contextlib.closing(NativeModel(path, settings_from(no_disk, *words)))


def logprobs(model, prompt=PROMPT):
    """Of the prompt's tokens: a fingerprint of all that the model computes."""
    model.submit(0, Request(prompt, GenerationSettings(echo=True, logprobs=True, max_length=1)))
    scores = []
    while not isinstance(event := model.wait_event()[1], Finished):
        scores += event.scores if isinstance(event, PromptScores) else []
    assert event.reason is not FinishReason.ERROR, event.detail
    assert len(scores) == len(prompt)
    return [score.logprob for score in scores[1:]]


def fingerprint(path, *words):
    with loaded(path, *words) as model:
        return logprobs(model)


def info_of(path, *words):
    with loaded(path, *words) as model:
        return model.info


def notes_of(path, *words):
    return "\n".join(info_of(path, *words).notes)


def distance(one, other):
    """The mean difference. Rounding gives a few hundredths, and another model about 1."""
    return sum(abs(left - right) for left, right in zip(one, other, strict=True)) / len(one)


class Host:
    """A process with --rpcmode host, on loopback."""

    def __init__(self, port=0):
        command = [*KCPP, "--rpcmode", "host", "--rpcport", str(port), "--threads", "1"]
        self.process = subprocess.Popen(command, env=environment(scripted=False), stdout=subprocess.PIPE, text=True)
        self.output = ""
        while not (ready := re.search(r"Ready +(\S+:(\d+))", self.output)):
            line = self.process.stdout.readline()
            assert line, self.output
            self.output += line
        self.address, self.port = ready[1], int(ready[2])

    def close(self):
        self.process.send_signal(signal.SIGINT)
        self.process.communicate(timeout=30)
