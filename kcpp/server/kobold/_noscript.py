"""A form that continues a text, for browsers without scripts."""

from html import escape

from aiohttp import web

from kcpp._errors import KcppError
from kcpp.server.errors import Failure
from kcpp.server.generating import generating
from kcpp.server.kobold._generation import texts_of
from kcpp.server.plain_page import plain_page

routes = web.RouteTableDef()

_DEFAULT_LENGTH = "100"


def _form(text: str, length: str, failure: Failure | None = None) -> web.Response:
    problem = f'<p role="alert">{escape(failure.message)}</p>' if failure else ""
    # A browser drops the line break that follows <textarea>, so the text's own first one survives.
    content = f"""<main><h1>Continue a text</h1>{problem}<form method="post" action="/noscript">
<textarea name="prompt" rows="18" aria-label="Text" autofocus>\n{escape(text)}</textarea>
<p><label>Tokens to add <input name="max_length" type="number" min="1" value="{escape(length)}"></label>
<button>Continue</button></p></form></main>"""
    return plain_page("kcpp", content, failure.status if failure else 200)


@routes.get("/noscript")
async def empty_form(_request: web.Request) -> web.Response:
    return _form("", _DEFAULT_LENGTH)


@routes.post("/noscript")
async def continued_form(request: web.Request) -> web.Response:
    try:
        form = await request.post()
    except (ValueError, LookupError):
        return _form("", _DEFAULT_LENGTH, Failure(400, "The form could not be read"))
    text, length = str(form.get("prompt", "")).replace("\r\n", "\n"), str(form.get("max_length") or _DEFAULT_LENGTH)
    try:
        async with generating(request, {"max_length": length, "n": 1, "echo": False}, text) as choices:
            return _form(text + (await texts_of(choices))[0], length)
    except KcppError as error:
        return _form(text, length, Failure.of(error))
