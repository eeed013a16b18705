"""Who may call which route."""

from aiohttp import web


def has_key(_request: web.Request) -> bool:
    return True
