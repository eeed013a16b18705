"""Images, audio and files in a chat, which the model cannot take.

They are refused where a person can take them out again. An agent would send them with every later request, so there
the model gets a note in their place, and can say so or try another way.
"""

from collections.abc import Mapping
from typing import Any

KINDS = {
    **dict.fromkeys(["image", "image_url", "input_image"], "images"),
    **dict.fromkeys(["audio", "audio_url", "input_audio"], "sounds"),
    **dict.fromkeys(["video", "video_url", "input_video"], "videos"),
    **dict.fromkeys(["file", "input_file", "document"], "files"),
}
_RESULTS = ("tool", "function", "tool_result", "function_call_output", "custom_tool_call_output")


def with_notes_for_media(body: Mapping[str, Any]) -> dict[str, Any]:
    """In any dialect's tool results, and in all messages of a chat with tools."""
    histories = {name: body[name] for name in ("messages", "input") if isinstance(body.get(name), list)}
    has_tools = bool(body.get("tools"))
    return {**body, **{name: [_noted(item, has_tools) for item in items] for name, items in histories.items()}}


def _noted(item: Any, takes_notes: bool, is_part: bool = False) -> Any:
    if not isinstance(item, dict):
        return item
    takes_notes = takes_notes or item.get("role") in _RESULTS or item.get("type") in _RESULTS
    item = dict(item)
    for name in ("content", "output"):
        if isinstance(parts := item.get(name), list):
            parts = list(map(_noted_part, parts)) if takes_notes else parts
            # Anthropic's results are parts of a message, and have parts themselves.
            item[name] = parts if is_part else [_noted(part, takes_notes, is_part=True) for part in parts]
    if takes_notes and item.get("images") and isinstance(text := item.get("content") or "", str):
        item |= {"images": [], "content": f"{text}\n{_note('images')}".lstrip("\n")}
    return item


def _noted_part(part: Any) -> Any:
    match part:
        case {"type": "document", "source": {"type": "text"}}:
            return part
        case {"type": str(kind)} if kind in KINDS:
            return {"type": "text", "text": _note(KINDS[kind])}
    return part


def _note(kind: str) -> str:
    return f"[Left out: this server cannot show {kind} to the model, only text.]"
