"""Writes a reply's blocks as the output items of the Responses API, and as the events that build those."""

import secrets
from collections.abc import Iterator

from kcpp.dialect.pieces import Json, score_entries
from kcpp.server.blocks import Block, Step
from kcpp.server.openai.response_tools import Toolbox, free_text_in

_ID_PREFIXES = {"reasoning": "rs", "text": "msg", "call": "fc"}


class Output:
    def __init__(self, toolbox: Toolbox, thinks_as_summary: bool) -> None:
        """A client that asks for a summary shows only that, so it gets the whole thinking there."""
        self._toolbox = toolbox
        self._thinks_as_summary = thinks_as_summary
        self._token = secrets.token_hex(12)

    def item(self, block: Block, is_done: bool = True) -> Json:
        status = "in_progress" if not is_done else "incomplete" if block.is_cut_short else "completed"
        item = {"id": self._id(block), "status": status}
        if block.kind == "call":
            callee = self._toolbox.callee(block.name)
            item |= {"call_id": block.call_id, "name": callee.name}
            item |= {"namespace": callee.namespace} if callee.namespace else {}
            if callee.takes_free_text:
                return item | {"type": "custom_tool_call", "input": free_text_in(block.text)}
            return item | {"type": "function_call", "arguments": block.text}
        parts = [self._part(block)] if is_done else []
        if block.kind == "text":
            return item | {"type": "message", "role": "assistant", "content": parts}
        return item | {"type": "reasoning", "summary": [], "summary" if self._is_summary(block) else "content": parts}

    def events(self, step: Step) -> Iterator[Json]:
        block = step.block
        place = {"output_index": block.index}
        if step.what == "opened":
            yield {"type": "response.output_item.added", **place, "item": self.item(block, is_done=False)}
        for name, fields in self._call_events(step) if block.kind == "call" else self._part_events(step):
            yield {"type": f"response.{name}", **place, "item_id": self._id(block), **fields}
        if step.what == "closed":
            yield {"type": "response.output_item.done", **place, "item": self.item(block)}

    def _call_events(self, step: Step) -> Iterator[tuple[str, Json]]:
        block, callee = step.block, self._toolbox.callee(step.block.name)
        if callee.takes_free_text:
            if step.what == "closed":  # the text is known only once the JSON around it is whole
                yield "custom_tool_call_input.delta", {"delta": free_text_in(block.text)}
                yield "custom_tool_call_input.done", {"input": free_text_in(block.text)}
        elif step.what == "grew":
            yield "function_call_arguments.delta", {"delta": step.text}
        elif step.what == "closed":
            yield "function_call_arguments.done", {"name": callee.name, "arguments": block.text}

    def _part_events(self, step: Step) -> Iterator[tuple[str, Json]]:
        block = step.block
        part, text, place = "content_part", "output_text", {"content_index": 0}
        if self._is_summary(block):
            part, text, place = "reasoning_summary_part", "reasoning_summary_text", {"summary_index": 0}
        elif block.kind == "reasoning":
            text = "reasoning_text"
        scores = step.scores if step.what == "grew" else block.scores
        logprobs = {"logprobs": score_entries(scores)} if block.kind == "text" else {}
        if step.what == "opened":
            yield f"{part}.added", {**place, "part": self._part(block)}
        elif step.what == "grew":
            yield f"{text}.delta", {**place, "delta": step.text, **logprobs}
        else:
            yield f"{text}.done", {**place, "text": block.text, **logprobs}
            yield f"{part}.done", {**place, "part": self._part(block)}

    def _part(self, block: Block) -> Json:
        if block.kind == "reasoning":
            return {"type": "summary_text" if self._is_summary(block) else "reasoning_text", "text": block.text}
        return {"type": "output_text", "text": block.text, "annotations": [], "logprobs": score_entries(block.scores)}

    def _is_summary(self, block: Block) -> bool:
        return block.kind == "reasoning" and self._thinks_as_summary

    def _id(self, block: Block) -> str:
        return f"{_ID_PREFIXES[block.kind]}_{self._token}{block.index:02}"
