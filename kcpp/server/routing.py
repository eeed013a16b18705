"""Finds the route for a path as clients spell it: with a trailing slash, a doubled prefix or /api/latest."""

from aiohttp import web


def route_path(request: web.Request) -> str:
    """The path as the route declares it. For a request that matches no route, the path as it was sent."""
    resource = request.match_info.route.resource
    return resource.canonical if resource else request.path
