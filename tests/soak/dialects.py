"""One turn of a chat in each dialect, and the reply's text out of whatever that dialect answers."""

import json
import re

from tests.support.media_files import data_url, encoded

_TEXT_KEYS = ("token", "text", "content", "response", "delta")


def _plain(messages):
    return "\n".join(each["content"] for each in messages)


def _with_part(messages, text_type, part):
    *earlier, last = messages
    return [*earlier, last | {"content": [part, {"type": text_type, "text": last["content"]}]}]


def kobold(messages, picture, fields, stream):
    body = {"prompt": _plain(messages), "images": [encoded(picture)] if picture else []}
    return "/api/extra/generate/stream" if stream else "/api/v1/generate", body | fields


def completions(messages, _picture, fields, stream):
    return "/v1/completions", {"prompt": _plain(messages), "stream": stream} | fields


def chat(messages, picture, fields, stream):
    if picture:
        messages = _with_part(messages, "text", {"type": "image_url", "image_url": {"url": data_url(picture)}})
    return "/v1/chat/completions", {"messages": messages, "stream": stream} | fields


def responses(messages, picture, fields, stream):
    if picture:
        messages = _with_part(messages, "input_text", {"type": "input_image", "image_url": data_url(picture)})
    return "/v1/responses", {"input": messages, "stream": stream, "truncation": "auto"} | fields


def anthropic(messages, picture, fields, stream):
    if picture:
        source = {"type": "base64", "media_type": "image/png", "data": encoded(picture)}
        messages = _with_part(messages, "text", {"type": "image", "source": source})
    return "/v1/messages", {"system": messages[0]["content"], "messages": messages[1:], "stream": stream} | fields


def ollama(messages, picture, fields, stream):
    messages = [*messages[:-1], messages[-1] | {"images": [encoded(picture)] if picture else []}]
    body = {"messages": messages, "stream": stream, "format": fields.get("json_schema"), "genkey": fields["genkey"]}
    return "/api/chat", body | {"options": fields}


DIALECTS = (kobold, completions, chat, responses, anthropic, ollama)


def objects_in(body):
    return [json.loads(line) for line in re.findall(r"^(?:data: )?(\{.*)", body, re.MULTILINE)]


def values_of(value, wanted):
    """Of these keys, at any depth."""
    for key, each in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        if key in wanted and not (isinstance(each, dict | list) and key in _TEXT_KEYS):
            yield each
        else:
            yield from values_of(each, wanted)


def text_in(objects):
    # A Responses stream repeats the whole text as each part ends.
    news = [each for each in objects if not re.match(r"response\.(?!output_text\.delta)", each.get("type", ""))]
    return "".join(each for each in values_of(news, _TEXT_KEYS) if isinstance(each, str))
