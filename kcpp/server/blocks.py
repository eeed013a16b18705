"""A reply as a row of blocks that open, grow and close, which is how Anthropic's and the Responses API send it."""

from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, field
from typing import Literal

from kcpp.dialect.pieces import Piece
from kcpp.engine.values import TokenScore
from kcpp.server.choices import Choices

Kind = Literal["reasoning", "text", "call"]


@dataclass
class Block:
    kind: Kind
    index: int
    call_id: str = ""
    name: str = ""
    text: str = ""  # of a call, its arguments
    scores: list[TokenScore] = field(default_factory=list)
    is_cut_short: bool = False


@dataclass(frozen=True)
class Step:
    what: Literal["opened", "grew", "closed"]
    block: Block
    text: str = ""
    scores: list[TokenScore] = field(default_factory=list)


class Blocks:
    """For a request with one reply."""

    last_piece: Piece

    def __init__(self, choices: Choices) -> None:
        self.all: list[Block] = []
        self._choices = choices

    async def steps(self) -> AsyncIterator[Step]:
        async for piece in self._choices.pieces(raising=True):
            self.last_piece = piece
            for step in self._steps_of(piece):
                yield step
        if not self.all:  # clients read the first block without looking
            yield self._open("text")
        self.all[-1].is_cut_short = self.last_piece.finish_reason not in ("stop", "tool_calls")
        yield Step("closed", self.all[-1])

    def _steps_of(self, piece: Piece) -> Iterator[Step]:
        if piece.reasoning:
            yield from self._write("reasoning", piece.reasoning)
        if piece.text:
            yield from self._write("text", piece.text, piece.scores)
        for delta in piece.tool_calls:
            if delta.name:
                yield from self._close()
                yield self._open("call", delta.id, delta.name)
            if delta.arguments:
                yield from self._write("call", delta.arguments)

    def _write(self, kind: Kind, text: str, scores: list[TokenScore] | None = None) -> Iterator[Step]:
        if not self.all or self.all[-1].kind != kind:
            yield from self._close()
            yield self._open(kind)
        block = self.all[-1]
        block.text += text
        block.scores += scores or []
        yield Step("grew", block, text, scores or [])

    def _open(self, kind: Kind, call_id: str = "", name: str = "") -> Step:
        self.all.append(Block(kind, len(self.all), call_id, name))
        return Step("opened", self.all[-1])

    def _close(self) -> Iterator[Step]:
        if self.all:
            yield Step("closed", self.all[-1])
