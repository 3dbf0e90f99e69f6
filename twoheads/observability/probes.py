"""/metrics, /healthz and /readyz. They are served on the process's own event loop, and hang if that does."""

import hmac
import logging
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio
from aiohttp import web
from prometheus_client import generate_latest

from twoheads.errors import TwoheadsError
from twoheads.observability.gauges import pools
from twoheads.observability.listener import addressed_to_loopback, listen, loopback
from twoheads.observability.metrics import Metrics
from twoheads.observability.tap import Tap
from twoheads.settings import Service

logger = logging.getLogger(__name__)

TOKEN = "TWOHEADS_METRICS_TOKEN"
EXPOSITION = "text/plain; version=0.0.4; charset=utf-8"
BUS_TIMEOUT = 2.0


async def _obstacle(name: str, tap: Tap, metrics: Metrics) -> str | None:
    """Why this process cannot take work now, in words that give nothing away."""
    if name != "submitter" and not tap.stops:
        return "starting"
    if any(stop.is_set() for stop in tap.stops.values()):
        return "draining"
    if not all(any(replica.healthy for replica in pool.replicas) for pool in pools(metrics.workers)):
        return "no model server"
    try:
        with anyio.fail_after(BUS_TIMEOUT):
            await tap.last()
    except TimeoutError, TwoheadsError:
        return "no bus"
    return None


@asynccontextmanager
async def listening(service: Service, name: str, tap: Tap, metrics: Metrics) -> AsyncIterator[None]:
    host, port, token = service.metrics_host, service.metrics_port or 0, os.environ.get(TOKEN, "").strip()
    if not 0 <= port <= 65535:
        raise TwoheadsError(f"There is no port {port}. Give --metrics-port a number up to 65535.")
    if not (token or loopback(host)):
        raise TwoheadsError(f"Metrics on {host} would be open to the network. Set {TOKEN} to a secret.")

    async def scrape(request: web.Request) -> web.Response:
        given = os.fsencode(request.headers.get("Authorization", ""))
        if token and not hmac.compare_digest(given, os.fsencode(f"Bearer {token}")):
            raise web.HTTPUnauthorized(headers={"WWW-Authenticate": "Bearer"})
        if not (token or addressed_to_loopback(request)):
            raise web.HTTPForbidden(text=f"Ask for 127.0.0.1 or localhost, or set {TOKEN}.\n")
        metrics.prime()
        return web.Response(body=generate_latest(metrics.registry), headers={"Content-Type": EXPOSITION})

    async def alive(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def ready(_: web.Request) -> web.Response:
        obstacle = await _obstacle(name, tap, metrics)
        return web.Response(text=f"{obstacle or 'ok'}\n", status=503 if obstacle else 200)

    app = web.Application()
    app.add_routes([web.get("/metrics", scrape), web.get("/healthz", alive), web.get("/readyz", ready)])
    async with listen(app, host, port, "--metrics-port") as port:
        logger.info("Metrics are on %s, port %d.", host, port)
        yield
