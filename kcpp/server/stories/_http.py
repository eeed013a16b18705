"""What the app's routes read and answer alike."""

import re
from typing import Any
from urllib.parse import quote

from aiohttp import web

from kcpp._bounded import JsonLimitError, check_json_size
from kcpp._errors import RequestError
from kcpp.stories.reading import Record, compact, json_in, parse

ID = "{id:[A-Za-z0-9_-]{1,64}}"


async def body_as(kind: type[Record], request: web.Request) -> Record:
    text = (await request.read()).decode(errors="replace").strip() or "{}"
    try:
        check_json_size(text)
        given = json_in(text)
    except JsonLimitError as error:
        raise RequestError(f"Cannot read the request: it {error}") from None
    except RequestError as error:
        raise RequestError(f"Cannot read the request: {error}") from None
    return parse(kind, given)


def answer(value: Any) -> web.Response:
    return web.json_response(text=compact(value))


def query_text(request: web.Request, name: str) -> str:
    return request.query.get(name, "").encode(errors="replace").decode()


def download_headers(name: str, suffix: str) -> dict[str, str]:
    """No browser shows the file as a page, and every system can store its name."""
    name = (re.sub(r'[\x00-\x1f\x7f<>:"/\\|?*…]+', " ", name).strip(" .")[:80] or "Untitled") + suffix
    plain = re.sub(r"[^\w .()-]", "_", name, flags=re.ASCII)
    return {
        "Content-Disposition": f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(name, safe='')}",
        "Content-Security-Policy": "default-src 'none'; sandbox",
    }
