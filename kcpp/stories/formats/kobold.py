"""The saves of Kobold Lite, KoboldAI and KoboldAI United."""

import contextlib
import re
from collections.abc import Mapping
from typing import Any

from kcpp._errors import RequestError
from kcpp.stories.formats.bundle import LONGEST_NAME, Bundle, append_node, new_item
from kcpp.stories.formats.loose import Fields, members
from kcpp.stories.formats.lorebooks import read_lorebook
from kcpp.stories.reading import Json, parse
from kcpp.stories.records import PROSE_DEFAULTS, SAMPLER_NAMES, Node, Role, Story, StoryFields
from kcpp.stories.stories import WholeStory

_SEPARATOR = "||$||"
_PICTURE = re.compile(r"\[<\|[dph]\|[^|]*\|[dph]\|>\]")
_TURN_END = re.compile(r"\{\{\[(?:INPUT|OUTPUT|SYSTEM)_END\]\}\}")
_PLACEHOLDERS: dict[str, Role] = {"{{[INPUT]}}": "user", "{{[OUTPUT]}}": "assistant", "{{[SYSTEM]}}": "system"}
_TAG_SETTINGS: dict[str, Role] = {
    "instruct_starttag": "user",
    "instruct_endtag": "assistant",
    "instruct_systag": "system",
}
_SAMPLER_SPELLINGS = {"typ_s": "typical", "tfs_s": "tfs", "miro_type": "mirostat", "miro_tau": "mirostat_tau"}
_ADVENTURE, _CHAT, _INSTRUCT = 2, 3, 4
_CHARACTERS_A_PARAGRAPH = 160
_LEFT_OUT = {"regexreplace_data": "regular-expression replacements", "placeholder_tags_data": "custom placeholders"}


def looks_like_a_save(given: Any) -> bool:
    if not isinstance(given, dict):
        return False
    return bool(given.get("savedsettings")) or ("prompt" in given and bool({"actions", "gamestarted"} & given.keys()))


def read_save(given: Json, name: str) -> Bundle:
    save = Fields(given, "the save")
    bundle = Bundle("KoboldAI save" if "file_version" in given or "savedsettings" not in given else "Kobold Lite save")
    settings = save.inner("savedsettings")
    mode = settings.count("opmode") or (_ADVENTURE if save.switch("adventure") else 0)
    name = save.text("story_name") or name
    chunks = _chunks_of(save, bundle.notes)
    if not mode and any(placeholder in chunk for chunk in chunks for placeholder in _PLACEHOLDERS):
        mode = _INSTRUCT
    fields: Json = {"title": name[:LONGEST_NAME], "kind": "chat"}
    nodes: list[Node] = []
    if mode == _INSTRUCT:
        tags = {settings.text(key).replace("\\n", "\n").strip(): role for key, role in _TAG_SETTINGS.items()}
        tags = {tag: role for tag, role in tags.items() if tag}
        has_placeholders = any(placeholder in "".join(chunks) for placeholder in _PLACEHOLDERS)
        _add_turns(nodes, _TURN_END.sub("", "".join(chunks)), _PLACEHOLDERS if has_placeholders else tags, "system")
        fields["system_prompt"] = settings.text("instruct_sysprompt")
    elif mode == _CHAT:
        fields |= _add_chat(nodes, "".join(chunks), settings, bundle)
    else:
        fields["kind"] = "adventure" if mode == _ADVENTURE else "story"
        for chunk in filter(None, chunks):
            append_node(nodes, nodes[-1] if nodes else None, "user", chunk)
    fields |= _context_of(save) | _lore_of(save, settings, name, bundle) | _steering_of(save, settings, bundle.notes)
    if fields["kind"] != "chat":
        fields = PROSE_DEFAULTS | fields | {"sampler": PROSE_DEFAULTS["sampler"] | fields["sampler"]}
    bundle.notes += [f"Its {what} were left out." for key, what in _LEFT_OUT.items() if _has_rules(save.take(key))]
    bundle.notes += ["Its logit biases were left out."] * bool(save.take("logitbiasdict"))
    bundle.stories = [WholeStory(parse(Story, fields | {"leaf": nodes[-1].id if nodes else None}), nodes)]
    return bundle


def _has_rules(rules: Any) -> bool:
    return isinstance(rules, list) and any(isinstance(rule, dict) and rule.get("p") for rule in rules)


def _chunks_of(save: Fields, notes: list[str]) -> list[str]:
    if isinstance(save.rest.get("actions"), dict):
        numbered = save.inner("actions").inner("actions").rest
        in_order = sorted(numbered, key=lambda number: (len(number), number))
        actions = [Fields(numbered[number], "an action").text("Selected Text") for number in in_order]
    else:
        actions = save.texts("actions", separator=None)
    chunks = [save.text("prompt"), *actions]
    if any(map(_PICTURE.search, chunks)):
        notes.append("Its pictures were left out.")
    return [_PICTURE.sub("", chunk) for chunk in chunks]


def _add_turns(nodes: list[Node], text: str, tags: Mapping[str, Role], untagged: Role, named: bool = False) -> None:
    pattern = "|".join(map(re.escape, sorted(tags, key=len, reverse=True))) or "(?!)"
    pieces = ["", *re.split(f"({pattern})", text)]
    for tag, said in zip(pieces[::2], pieces[1::2], strict=True):
        if said.strip():
            name = tag.strip("\n:") if named and tags.get(tag) == "assistant" else ""
            append_node(nodes, nodes[-1] if nodes else None, tags.get(tag, untagged), said.strip(), name=name)


def _add_chat(nodes: list[Node], text: str, settings: Fields, bundle: Bundle) -> Json:
    user, others = settings.text("chatname") or "User", settings.texts("chatopponent", separator=_SEPARATOR)
    tags: dict[str, Role] = {f"\n{name}:": "assistant" for name in others or ["KoboldAI"]}
    _add_turns(nodes, f"\n{text}", tags | {f"\n{user}:": "user"}, "system", named=len(others) > 1)
    cast = [new_item("persona", user, {}), *(new_item("character", name, {}) for name in others if len(others) == 1)]
    bundle.items += cast
    return {item.kind: item.id for item in cast}


def _context_of(save: Fields) -> Json:
    note, template = save.text("authorsnote", "authornote"), save.text("anotetemplate", "authornotetemplate")
    if note and "<|>" in template:  # the prompt puts it in brackets
        note = template.strip().removeprefix("[").removesuffix("]").replace("<|>", note)
    memory = _TURN_END.sub("", save.text("memory"))
    for placeholder in _PLACEHOLDERS:
        memory = memory.replace(placeholder, "")
    depth = round((save.count("anotestr") or 2 * _CHARACTERS_A_PARAGRAPH) / _CHARACTERS_A_PARAGRAPH)
    return {"memory": memory.strip(), "note": note, "note_depth": max(depth, 1)}


def _lore_of(save: Fields, settings: Fields, name: str, bundle: Bundle) -> Json:
    entries = members(save.inner("worldinfo_v2").take("entries") or save.take("worldinfo"), "`worldinfo`")
    book = read_lorebook(entries, bundle.notes)
    book["entries"] = [entry for entry in book["entries"] if entry["content"] or entry["keys"]]
    if not book["entries"]:
        return {}
    if settings.switch("case_sensitive_wi"):
        book["entries"] = [entry | {"case_sensitive": True} for entry in book["entries"]]
    bundle.items.append(new_item("lorebook", name, book))
    characters = save.count("wisearchdepth")
    scan = {} if characters is None else {"lore_scan_depth": -(-characters // _CHARACTERS_A_PARAGRAPH)}
    return {"lorebooks": [bundle.items[-1].id]} | scan


def _steering_of(save: Fields, settings: Fields, notes: list[str]) -> Json:
    """The context's size and the token ids in a save belong to the model that it was written with."""
    given = {_SAMPLER_SPELLINGS.get(key, key): value for key, value in settings.rest.items()}
    given["stop_sequence"] = [stop.replace("\\n", "\n") for stop in save.text("extrastopseq").split(_SEPARATOR) if stop]
    sampler: Json = {}
    for name in sorted(SAMPLER_NAMES & given.keys() - {"max_context_length"}):
        try:
            if given[name] not in ("", []):
                sampler |= parse(StoryFields, {"sampler": {name: _as_number(given[name])}}).sampler
        except RequestError as error:
            notes.append(f"A setting was left out ({error.problem}).")
    return {"sampler": sampler, "bans": [ban for ban in save.text("tokenbans").split(_SEPARATOR) if ban.strip()]}


def _as_number(value: Any) -> Any:
    """Lite saves what its form's fields hold, which is text."""
    with contextlib.suppress(RequestError):
        return Fields({"value": value}, "").number("value") if isinstance(value, str) else value
    return value
