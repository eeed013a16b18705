"""The settings as a form: tabs, titles and search, all derived from the flags' declarations."""

import re
import typing
from dataclasses import dataclass
from typing import Any, Literal

from kcpp.cli.flags import FLAGS, Declared

# A group of flags that is not listed gets a tab of its own.
_TABS = {
    "Context": ("model", "positions"),
    "Hardware": ("hardware",),
    "Memory": ("memory",),
    "Cache": ("cache",),
    "Drafting": ("drafting",),
    "Replies": ("generation", "chat format", "stories"),
    "Images and audio": ("media",),
    "Add-ons": ("adapters", "embeddings"),
    "Server": ("server", "access", "admin"),
    "Files and log": ("files", "output"),
}
_MOST_USED = ("contextsize", "threads", "gpulayers", "usecpu", "quantkv", "draftmodel", "launch", "port")
# These do not serve a model, or the window has a control of its own for them.
_GROUPS_LEFT_OUT = ("instead of serving", "other machines")
_KEYS_LEFT_OUT = ("model", "config", "exportconfig", "exporttemplate", "showgui", "skiplauncher")
# Where the field's name does not make a title.
_TITLES = {
    "admin": "Allow swapping models",
    "admindir": "Folder of models to swap",
    "autofit": "Fit to the GPU",
    "banlist": "Banned phrases",
    "chatcompletionsadapter": "Chat format",
    "contextoverflow": "When a prompt is too long",
    "control-vector": "Control vectors",
    "control-vector-layer-range": "Control vector layers",
    "control-vector-scaled": "Control vectors with scales",
    "debugmode": "Debug mode",
    "embd-normalize": "Embedding norm",
    "embeddingsgpu": "Embeddings on the GPU",
    "embeddingsmaxctx": "Embedding context size",
    "embeddingsmodel": "Embedding model",
    "gendefaults": "Default reply settings",
    "gendefaultsoverwrite": "Enforce those defaults",
    "jinja_kwargs": "Template variables",
    "jinjatemplate": "Chat template",
    "jinjathink": "Thinking",
    "launch": "Open the browser",
    "lora-init-without-apply": "Load LoRAs without applying them",
    "loramult": "LoRA scales",
    "mmproj": "Projector",
    "mmprojcpu": "Projector on the CPU",
    "multiuser": "Requests under way",
    "no-mmproj": "No projector",
    "nocertify": "Skip certificate checks",
    "preloadstory": "Story to preload",
    "savedatafile": "File for saved stories",
    "usecpu": "Use only the CPU",
}
_SPELLED = {word.lower(): word for word in "AVX2 BOS CPU CUDA GPU LoRA MTP NUMA RAM RoPE RPC SSL Vulkan YaRN".split()}  # noqa: SIM905
_FILES = ("FILE", "MODEL", "ADAPTER", "FILE:X")
_ALL_DEVICES = "all"

Control = Literal["switch", "choice", "text", "secret", "file", "folder"]


@dataclass(frozen=True)
class Setting:
    key: str
    declared: Declared

    @property
    def title(self) -> str:
        words = " ".join(_SPELLED.get(word, word) for word in self.declared.name.split("_"))
        return _TITLES.get(self.key) or (
            words if words.split()[0] in _SPELLED.values() else words[0].upper() + words[1:]
        )

    @property
    def help(self) -> str:
        text = (self.declared.field.description or "").replace("`", "")
        # An empty field is the default here, and not the flag without its value.
        text = text.replace(", or no value", "").replace("With no value", f"With {self.declared.flag.bare}")
        if self.declared.may_be_empty:
            return f"{text} Type {_ALL_DEVICES} for every GPU."
        return f"{text} Put ; between files." if self.declared.is_list and self.control == "file" else text

    @property
    def group(self) -> str:
        return self.declared.flag.group

    @property
    def default(self) -> Any:
        return self.declared.field.default

    @property
    def choices(self) -> list[str]:
        """With "" first, if the setting may be left unset."""
        kind = self.declared.field.annotation
        for each in (kind, *typing.get_args(kind)):
            if typing.get_origin(each) is Literal and not self.declared.is_list:
                return [""] * (self.default is None) + list(map(str, typing.get_args(each)))
        return []

    @property
    def control(self) -> Control:
        metavar = self.declared.flag.metavar
        if self.declared.field.annotation is bool:
            return "switch"
        if self.choices:
            return "choice"
        return (
            "secret"
            if metavar == "KEY"
            else "folder"
            if metavar == "FOLDER"
            else "file"
            if metavar in _FILES
            else "text"
        )

    @property
    def placeholder(self) -> str:
        """0 and -1 mostly mean "automatic" or "off", which the help says better."""
        return self.text_of(self.default) if self.default not in (None, "", [], 0, -1) else "Default"

    def text_of(self, value: Any) -> str:
        if isinstance(value, list):
            nothing = _ALL_DEVICES if self.declared.may_be_empty else ""
            return ("; " if self.control == "file" else " ").join(map(plain, value)) or nothing
        return "" if value is None else plain(value)

    def value_of(self, text: str) -> Any:
        """As the command line would give it, not yet validated. None for an empty field."""
        if not text.strip():
            return None
        if self.declared.may_be_empty and text.strip().lower() == _ALL_DEVICES:
            return []
        if self.declared.is_list:
            return [
                item for item in re.split(r"\s*;\s*" if self.control == "file" else r"[\s,]+", text.strip()) if item
            ]
        return text if self.control == "secret" else text.strip()


def plain(value: Any) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


SETTINGS = {
    key: Setting(key, each)
    for key, each in FLAGS.items()
    if key not in _KEYS_LEFT_OUT and each.flag.group not in _GROUPS_LEFT_OUT
}


def tabs() -> dict[str, list[Setting]]:
    placed = {group for groups in _TABS.values() for group in groups}
    others = {each.group.capitalize(): (each.group,) for each in SETTINGS.values() if each.group not in placed}
    ordered = sorted(SETTINGS.values(), key=lambda each: each.key not in _MOST_USED)
    return {
        title: [each for group in groups for each in ordered if each.group == group]
        for title, groups in (_TABS | others).items()
    }


def search(query: str) -> list[Setting]:
    """Those that have every word. A match in the name goes before one in the help."""
    words = query.casefold().split()

    def has_all(*texts: str) -> bool:
        return all(word in " ".join(texts).casefold() for word in words)

    found = [
        each for each in SETTINGS.values() if has_all(each.title, each.declared.flag.spellings, each.help, each.group)
    ]
    return sorted(found, key=lambda each: not has_all(each.title, each.declared.flag.spellings))


def named_in(message: str) -> list[Setting]:
    """The settings whose flags an error mentions."""
    flags = re.findall(r"(?<!\S)--[\w-]+", message)
    return [each for each in SETTINGS.values() if not set(flags).isdisjoint(each.declared.flag.names)]
