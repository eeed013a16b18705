"""Rewrites the tables in docs/ that derive from the settings' declarations. A test fails when they are stale."""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from pydantic.fields import FieldInfo

from kcpp._settings import INT32_MAX, Settings
from kcpp.cli.flags import FLAGS
from kcpp.cli.unsupported_flags import UNSUPPORTED_FLAGS, Outcome
from kcpp.dialect.chat_fields import ChatOptions
from kcpp.engine import generation_settings
from kcpp.server.borrowed_fields import BorrowedFields
from kcpp.server.unsupported import OFF_VALUES
from scripts.library_options import load_keywords

DOCS = Path(__file__).resolve().parents[1] / "docs"
_BLOCK = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |\n" for line in lines)


def _code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _range(field: FieldInfo) -> str:
    words = {"ge": "from", "gt": "above", "le": "to"}
    bounds = [
        (word, getattr(rule, name)) for rule in field.metadata for name, word in words.items() if hasattr(rule, name)
    ]
    return " ".join(f"{word} {bound:g}" for word, bound in bounds if bound < INT32_MAX)


def flags() -> str:
    groups: dict[str, list[list[str]]] = {}
    for each in FLAGS.values():
        value = "" if each.field.annotation is bool else each.flag.metavar + ("..." if each.is_list else "")
        shown = _code([value if each.flag.bare is None and not each.may_be_empty else f"[{value}]"]) if value else ""
        groups.setdefault(each.flag.group, []).append([_code(each.flag.names), shown, each.field.description or ""])
    header = ["Flag", "Value", "Meaning"]
    return "\n".join(f"### {name.capitalize()}\n\n{_table(header, rows)}" for name, rows in groups.items())


def unsupported_flags() -> str:
    rows = (
        [outcome.value, _code(flag.names[0] for flag in UNSUPPORTED_FLAGS if flag.outcome is outcome)]
        for outcome in Outcome
    )
    return _table(["Outcome", "Flags"], rows)


def fields(group: type[Settings]) -> str:
    rows = (
        [_code(group.spellings(name)), _code([json.dumps(field.default)]), _range(field), field.description or ""]
        for name, field in group.model_fields.items()
    )
    return _table(["Field", "Default", "Range", "Meaning"], rows)


def unsupported() -> str:
    return _code(sorted(OFF_VALUES)) + "\n"


def load_options() -> str:
    flagged = [each for each in load_keywords() if each.flag]
    own = "".join(f"- `{each.name}`: {each.meaning}\n" for each in load_keywords() if not each.flag)
    cells = [cell for each in flagged for cell in (f"`{each.name}`", f"`{each.flag}`")] + ["", ""]
    rows = (cells[start : start + 4] for start in range(0, 2 * len(flagged), 4))
    return f"{own}\n{_table(['Keyword', 'Flag'] * 2, rows)}"


def refreshed(page: str) -> str:
    blocks = {group.__name__: fields(group) for group in (*generation_settings.GROUPS, BorrowedFields, ChatOptions)}
    blocks |= {"flags": flags(), "unsupported_flags": unsupported_flags(), "unsupported": unsupported()}
    blocks["load_options"] = load_options()
    return _BLOCK.sub(lambda block: block[1] + blocks[block[2]] + block[3], page)


if __name__ == "__main__":
    for path in DOCS.glob("*.md"):
        path.write_text(refreshed(path.read_text(encoding="utf-8")), encoding="utf-8")
