"""Reads llama.cpp's C headers: their declarations, each with the comments that stand by it.

No preprocessor runs, since it would drop the comments, and compilers do not agree on how to call it.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pycparser import CParser

_STRING_OR_COMMENT = re.compile(r'"(?:\\.|[^"\\\n])*"|//.*|/\*[\s\S]*?\*/')
_NUMERIC_MACRO = re.compile(r"[ \t]*#\s*define\s+([A-Z]\w+)[ \t]+((?:-?\d\w*+|[A-Z][A-Z0-9_]*+|[ ()|<+*])+)$")
_ONLY_FOR_CPP = re.compile(r"#ifdef\s+__cplusplus\b.*?#endif", re.DOTALL)
_DIRECTIVE = re.compile(r"^[ \t]*#(?:.*\\\n)*.*", re.MULTILINE)
_DEPRECATED = re.compile(r'\w*DEPRECATED\((.*),\s*"(.*)"\s*\)\s*;', re.DOTALL)
_MARKER = re.compile(r"\b(LLAMA_API|GGML_API|GGML_RESTRICT)\b")
_FUNCTION = re.compile(r"\b\w+_API\b[^(]*?(\w+)\s*\(")


@dataclass(frozen=True)
class Statement:
    header: "Header"
    text: str
    first_line: int
    last_line: int
    deprecation: str = ""

    @property
    def comment(self) -> str:
        return self.header.comment_before(self.first_line, self.last_line)


def _blanked(match: re.Match[str]) -> str:
    return re.sub(r".", " ", match[0])


class Header:
    """Lines count from 1, as the parser's do."""

    def __init__(self, path: Path) -> None:
        self.name = path.name
        text = "\n" + path.read_text(encoding="utf-8")
        self._comments: dict[int, tuple[int, str]] = {}  # by line: the column and the words
        for found in _STRING_OR_COMMENT.finditer(text):
            if found[0].startswith("//"):
                column = found.start() - text.rindex("\n", 0, found.start())
                words = re.sub(r"^/+ {0,2}(?=[@#])|^/+ ?", "", found[0]).rstrip()
                self._comments[text.count("\n", 0, found.start())] = column, words
        self._code = _STRING_OR_COMMENT.sub(lambda found: found[0] if found[0][0] == '"' else _blanked(found), text)
        self._lines = self._code.split("\n")

    def statements(self) -> Iterator[Statement]:
        """A numeric macro comes as an enum without a name."""
        for number, line in enumerate(self._lines):
            if macro := _NUMERIC_MACRO.match(line):
                yield Statement(self, f"enum {{ {macro[1]} = {macro[2]} }};", number, number)
        code = _DIRECTIVE.sub(_blanked, _ONLY_FOR_CPP.sub(_blanked, self._code))
        start = depth = 0
        for mark in re.finditer(r'".*?"|[{};]', code):
            depth += (mark[0] == "{") - (mark[0] == "}")
            if mark[0] == ";" and not depth:
                text, start = code[start : mark.end()].lstrip(), mark.end()
                last = code.count("\n", 0, start)
                first, old = last - text.count("\n"), _DEPRECATED.fullmatch(text)
                yield Statement(self, f"{old[1]};" if old else text, first, last, old[2] if old else "")

    def comment_beside(self, line: int) -> str:
        """That at the end of a line, with the lines that continue it."""
        if line not in self._comments:
            return ""
        last = line
        while self._continues_a_comment_beside(last + 1):
            last += 1
        return self._words(range(line, last + 1))

    def comment_on_member(self, line: int) -> str:
        above = self._words(range(self._start_of_comment(line), line))
        return "\n".join(filter(None, (above, self.comment_beside(line))))

    def comment_before(self, first_line: int, last_line: int) -> str:
        """All that follows the previous declaration, less headings and disabled code."""
        line, blocks = first_line, []
        while line > 1 and not self._lines[line - 1].strip():
            start = self._start_of_comment(line)
            blocks.append(self._words(range(start, line)))
            line = min(start, line - 1)
        kept = [block for block in reversed(blocks) if block and block[0] != "\n" and "LLAMA_API" not in block]
        if not blocks:
            kept = [self._comment_on_run(first_line)]
        beside = self.comment_beside(last_line) if first_line == last_line else ""
        return "\n\n".join(filter(None, (*kept, beside))).strip()

    def _comment_on_run(self, line: int) -> str:
        """Declarations with no gap between them share the first one's comment."""
        while line > 1 and self._lines[line - 1].strip():
            line -= 1
        return self._words(range(self._start_of_comment(line), line))

    def _is_only_a_comment(self, line: int) -> bool:
        return line in self._comments and not self._lines[line].strip()

    def _continues_a_comment_beside(self, line: int) -> bool:
        if not self._is_only_a_comment(line) or self._comments.get(line - 1, (0,))[0] != self._comments[line][0]:
            return False
        return not self._is_only_a_comment(line - 1) or self._continues_a_comment_beside(line - 1)

    def _start_of_comment(self, line: int) -> int:
        while self._is_only_a_comment(line - 1) and not self._continues_a_comment_beside(line - 1):
            line -= 1
        return line

    def _words(self, lines: range) -> str:
        return "\n".join(self._comments[line][1] for line in lines)


def declarations(
    paths: Sequence[Path], known_types: Sequence[str], wants: Callable[[str], bool]
) -> Iterator[tuple[Any, Statement]]:
    """pycparser's node for every type and constant, and for each function whose name is wanted."""
    statements = []
    for path in paths:
        for statement in Header(path).statements():
            function = _FUNCTION.search(statement.text)
            if wants(function[1]) if function else statement.text.startswith(("typedef", "struct", "enum")):
                statements.append(statement)
    source = [f"typedef int {name};" for name in known_types]
    for index, statement in enumerate(statements):
        source.append(f'#line {statement.first_line} "{statement.header.name}:{index}"')
        source.append(_MARKER.sub("", statement.text))
    for node in CParser().parse("\n".join(source)).ext[len(known_types) :]:
        yield node, statements[int(node.coord.file.rpartition(":")[2])]
