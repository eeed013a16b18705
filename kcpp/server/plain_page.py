"""A page without scripts, which loads nothing but its icon."""

from html import escape

from aiohttp import web

from kcpp._paths import resource_folder

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src 'self'; form-action 'self'; frame-ancestors 'none'"


def plain_page(title: str, content: str, status: int = 200) -> web.Response:
    style = (resource_folder() / "plain_page.css").read_text(encoding="utf-8")
    page = f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(title)}</title><link rel="icon" href="/icon.svg"><style>{style}</style></head>
<body>{content}</body></html>"""
    headers = {"Content-Security-Policy": _POLICY}
    body = page.encode(errors="replace")
    return web.Response(body=body, status=status, content_type="text/html", charset="utf-8", headers=headers)
