"""KoboldCpp's flags that kcpp reads but does not act on, so that a command line or config made for it still starts."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any

from kcpp._settings import Spelled


class Outcome(Enum):
    IGNORED = "Not supported by this version, and ignored"
    OTHER = "Ignored, since kcpp runs text models only and joins no outside service"
    NEEDLESS = "Accepted, with nothing to change"


@dataclass(frozen=True)
class UnsupportedFlag(Spelled):
    """`takes` is empty, or N, X or TEXT for a whole number, any number or a word. It may end in ?, + or *."""

    outcome: Outcome
    spellings: str
    takes: str = ""
    is_detail: bool = False  # of a feature that another flag turns on


def _flags(outcome: Outcome, *rows: tuple[Any, ...]) -> list[UnsupportedFlag]:
    return [UnsupportedFlag(outcome, *row) for row in rows]


def _details(outcome: Outcome, takes: str, *spellings: str) -> list[UnsupportedFlag]:
    return [UnsupportedFlag(outcome, each, takes, is_detail=True) for each in spellings]


UNSUPPORTED_FLAGS = (
    *_flags(
        Outcome.IGNORED,
        ("--useclblast", "N+"),
        ("--nommq",),
        ("--nopipelineparallel",),
        ("--swapadding", "N"),
    ),
    *_flags(
        Outcome.OTHER,
        *((name, "TEXT") for name in ("--sdmodel", "--whispermodel", "--ttsmodel", "--musicllm", "--musicdiffusion")),
        *(("--sdconfig", "TEXT+"), ("--hordeconfig", "TEXT+"), ("--hordekey", "TEXT"), ("--mcpfile", "TEXT")),
        *(("--remotetunnel",), ("--websearch",)),
    ),
    *_details(
        Outcome.OTHER,
        "",
        *("--sdflashattention", "--sdoffloadcpu", "--sdvaeauto", "--sdnotile", "--sdvaecpu", "--sdclipgpu"),
        *("--sdgendefaults", "--ttsgpu", "--musiclowvram"),
    ),
    *_details(
        Outcome.OTHER,
        "TEXT",
        *("--sdvae", "--sdaudiovae", "--sdclip1 --sdclipl", "--sdclip2 --sdclipg", "--sdt5xxl", "--sdphotomaker"),
        *("--sdupscaler", "--sdconvdirect", "--sdclipdevice", "--sdvaedevice", "--sdmaingpu", "--sdvramlimit"),
        *("--ttswavtokenizer", "--ttsdir", "--musicembeddings", "--musicvae", "--hordemodelname", "--hordeworkername"),
    ),
    *_details(
        Outcome.OTHER,
        "N",
        *("--sdthreads", "--sdtiledvae", "--sdclampedsoft", "--ttsmaxlen", "--ttsthreads"),
        *("--hordemaxctx", "--hordegenlen"),
    ),
    *_details(Outcome.OTHER, "N?", "--sdclamped", "--sdquant"),
    *_details(Outcome.OTHER, "TEXT+", "--sdlora"),
    *_details(Outcome.OTHER, "X+", "--sdloramult"),
    *_flags(
        Outcome.NEEDLESS,
        *(
            ("--enableguidance",),
            ("--flashattention --flash-attn -fa",),
        ),
        *(("--useswa",), ("--pipelineparallel",)),
    ),
)


def asked_for(outcome: Outcome, values: Mapping[str, Any], typed: set[str]) -> list[UnsupportedFlag]:
    return [
        flag
        for flag in UNSUPPORTED_FLAGS
        if flag.outcome is outcome and (flag.key in typed if flag.is_detail else values.get(flag.key))
    ]
