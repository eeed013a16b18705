"""/health and /metrics. Neither waits for the model, nor keeps it from being unloaded."""

from collections.abc import Iterator

from aiohttp import web
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from kcpp.server.access import has_key
from kcpp.server.described import TEXT, described
from kcpp.server.routing import route_path
from kcpp.server.state import STATE, ServerState

routes = web.RouteTableDef()


@routes.get("/health")
@described("Monitoring", gives={"status": "ok", "model": "loaded"})
async def health(request: web.Request) -> web.Response:
    """Says whether the model is `loaded`, `loading`, `unloaded` until the next request, `none`, or `failed` (503).

    A caller that has the password also gets the `reason` of a failure.
    """
    keeper = request.app[STATE].keeper
    if keeper.status != "failed":
        return web.json_response({"status": "ok", "model": keeper.status})
    reason = {"reason": keeper.trouble} if has_key(request) else {}
    return web.json_response({"status": "error", "model": "failed"} | reason, status=503)


@routes.get("/metrics")
@described("Monitoring", media=(TEXT,))
async def metrics(request: web.Request) -> web.Response:
    """Counts of requests, tokens and loads, in Prometheus's text format."""
    text = generate_latest(request.app[STATE].tally.registry)
    return web.Response(body=text, headers={"Content-Type": "text/plain; version=0.0.4; charset=utf-8"})


class _StateCollector(Collector):
    def __init__(self, state: ServerState) -> None:
        self._state = state

    def collect(self) -> Iterator[Metric]:
        state, keeper = self._state, self._state.keeper
        yield GaugeMetricFamily("kcpp_requests_under_way", "Requests running or waiting.", state.admission.under_way)
        loaded = GaugeMetricFamily("kcpp_model_loaded", "1 while the model is in memory.", labels=["model"])
        loaded.add_metric([state.model_id], keeper.is_loaded)
        yield loaded
        yield CounterMetricFamily("kcpp_model_loads", "Times that a model was loaded.", keeper.loads)
        yield CounterMetricFamily("kcpp_model_load_failures", "Swaps and loads that failed.", keeper.failed_loads)
        yield CounterMetricFamily("kcpp_model_crashes", "Times that the model's process died.", keeper.crashes.total)


async def _count_response(request: web.Request, response: web.StreamResponse) -> None:
    # Only declared routes, so that clients cannot make up labels without end.
    route = route_path(request) if request.match_info.route.resource else "unknown"
    request.app[STATE].tally.responses.labels(route, response.status).inc()


def setup(app: web.Application) -> None:
    app[STATE].tally.registry.register(_StateCollector(app[STATE]))
    app.on_response_prepare.append(_count_response)
