"""Images and audio in a request, in every dialect's form, as the text that carries them to the engine.

What the model cannot take is refused where a person can take it out again. An agent would send it with every later
request, so there the model gets a note in its place, and can say so or try another way.
"""

import binascii
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any

from pydantic import AfterValidator, field_validator

from kcpp._errors import RequestError
from kcpp._settings import Settings
from kcpp.engine.media import INLINE, Kind, has_media, inline
from kcpp.engine.values import Chat, ModelInfo, Prompt

KINDS = {
    **dict.fromkeys(["image", "image_url", "input_image"], "images"),
    **dict.fromkeys(["audio", "audio_url", "input_audio"], "sounds"),
    **dict.fromkeys(["video", "video_url", "input_video"], "videos"),
    **dict.fromkeys(["file", "input_file", "document"], "files"),
}
_RESULTS = ("tool", "function", "tool_result", "function_call_output", "custom_tool_call_output")
_SEND_DATA = "kcpp fetches no URL and reads no path; send the file itself, as base64 or a data: URL"
_ADDRESS = re.compile(r"\s*([a-zA-Z][\w+.-]*:|[~.\\]|/[^.]{0,4096}\.)")
# llama-server's marker stands for the next file, and Ollama's for the next or for one by its number.
_PLACE = re.compile(r"<__media__>|\[img\]|\[img-(\d{1,4})\]")
_URL_SAFE = str.maketrans("-_", "+/", " \t\r\n=")


def inline_data(data: str) -> str:
    if data[:5].lower() == "data:":
        header, _, data = data.partition(",")
        if not header.lower().endswith(";base64"):
            raise ValueError("a data: URL should be like data:image/png;base64,...")
    elif _ADDRESS.match(data):
        raise ValueError(_SEND_DATA)
    digits = data.translate(_URL_SAFE)
    try:
        file = binascii.a2b_base64(digits + "=" * (-len(digits) % 4), strict_mode=True)
    except ValueError:
        raise ValueError(f"the data is not valid base64. {_SEND_DATA}") from None
    return inline(file)


def inline_part(part: Mapping[str, Any]) -> str:
    """For a part of one of the KINDS. Raises ValueError."""
    kind = part["type"]
    if KINDS[kind] not in ("images", "sounds"):
        raise ValueError(f"{KINDS[kind]} are not supported by this version of kcpp")
    holders = (part.get(name) for name in (kind, "image_url", "audio_url", "source"))
    match next((holder for holder in holders if holder), part):
        case str(data) | {"url": str(data)} | {"data": str(data)}:
            return inline_data(data)
    raise ValueError(f"the {kind} part holds no data. {_SEND_DATA}")


def joined(texts: Iterable[str]) -> str:
    """Parts of text go on lines of their own. A model has its own delimiters for media."""
    pieces: list[str] = []
    follows_text = False
    for text in texts:
        is_text = not INLINE.fullmatch(text)
        pieces += ["\n", text] if follows_text and is_text else [text]
        follows_text = is_text
    return "".join(pieces)


def placed(text: str, files: Sequence[str]) -> tuple[str, str]:
    """The files for which the text marks no place, and the text with the others in theirs."""
    unplaced = dict(enumerate(files))

    def file_for(place: re.Match[str]) -> str:
        return unplaced.pop(int(place[1]) if place[1] else next(iter(unplaced), -1), place[0])

    text = _PLACE.sub(file_for, text) if files else text
    return "".join(unplaced.values()), text


Files = list[Annotated[str, AfterValidator(inline_data)]]


class MediaFields(Settings):
    images: Files = []  # noqa: RUF012
    """Images, as base64. Each goes where the prompt has `<__media__>`, or else before it, after the memory."""
    audio: Files = []  # noqa: RUF012
    """Sounds, in the same way, after the images."""

    @field_validator("images", "audio", mode="before")
    @classmethod
    def _is_a_list(cls, files: Any) -> Any:
        if isinstance(files, dict) and files:  # as OpenAI's clients ask for speech
            raise ValueError("is not supported by this version of kcpp, except as a list of files to read")
        return [] if files in ("", {}) else [files] if isinstance(files, str) else files


def with_media(body: Mapping[str, Any], prompt: Prompt, memory: str, info: ModelInfo) -> tuple[Prompt, str]:
    """The prompt and the memory, with the request's lists of files in them. A chat's go to its last user's message."""
    fields = MediaFields.parse(body)
    return with_files(fields.images, fields.audio, prompt, memory, info)


def with_files(
    images: Sequence[str], audio: Sequence[str], prompt: Prompt, memory: str, info: ModelInfo
) -> tuple[Prompt, str]:
    """The same, for files that are inlined already."""
    files = [*images, *audio]
    if isinstance(prompt, Chat):
        return for_model(_in_last_turn(prompt, files), info), memory
    _require_taken("".join(images), info, "images")
    _require_taken("".join(audio), info, "audio")
    if isinstance(prompt, str):
        unplaced, prompt = placed(prompt, files)
        return prompt, memory + unplaced
    return prompt, memory + "".join(files)


def _in_last_turn(chat: Chat, files: Sequence[str]) -> Chat:
    if not files:
        return chat
    messages = list(chat.messages)
    last = max((index for index, message in enumerate(messages) if message["role"] == "user"), default=-1)
    messages[last] = {**messages[last], "content": "".join(placed(messages[last]["content"], files))}
    return replace(chat, messages=messages)


def for_model(chat: Chat, info: ModelInfo) -> Chat:
    """With notes for the media that this model cannot take, or a RequestError."""
    messages = []
    for message in chat.messages:
        text = message.get("content")
        if isinstance(text, str) and has_media(text):
            text = _with_notes(text, info) if chat.tools or message["role"] == "tool" else text
            _require_taken(text, info, "messages")
            messages.append({**message, "content": text})
        else:
            messages.append(dict(message))
    return replace(chat, messages=messages)


def _refused_kind(file: re.Match[str], info: ModelInfo) -> str:
    if file[1] == Kind.IMAGE:
        return "" if info.vision else "images"
    return "" if info.audio else "sounds"


def _require_taken(text: str, info: ModelInfo, field: str) -> None:
    for file in INLINE.finditer(text):
        if kind := _refused_kind(file, info):
            advice = "" if info.vision or info.audio else " Load one that does, with its projector (--mmproj)."
            raise RequestError(f"this model does not take {kind}.{advice}", field)


def _with_notes(text: str, info: ModelInfo) -> str:
    parts, done = [], 0
    for file in INLINE.finditer(text):
        kind = _refused_kind(file, info)
        note = f"[Left out: this server cannot show {kind} to this model.]"
        parts += [text[done : file.start()], note if kind else file[0]]
        done = file.end()
    return joined(filter(None, [*parts, text[done:]]))


def with_notes_for_media(body: Mapping[str, Any]) -> dict[str, Any]:
    """For what no model takes: in any dialect's tool results, and in all messages of a chat with tools."""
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
    if takes_notes and isinstance(item.get("images"), list) and isinstance(text := item.get("content") or "", str):
        files = [_noted_part({"type": "image", "data": data})["text"] for data in item["images"]]
        item |= {"images": [], "content": joined(filter(None, placed(text, files)))}
    return item


def _noted_part(part: Any) -> Any:
    match part:
        case {"type": "document", "source": {"type": "text"}}:
            return part
        case {"type": str(kind)} if kind in KINDS:
            try:
                return {"type": "text", "text": inline_part(part)}
            except ValueError as error:
                return {"type": "text", "text": f"[Left out: {error}.]"}
    return part
