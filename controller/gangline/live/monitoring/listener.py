"""The HTTP listener for probes and metrics."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from gangline.errors import StartupError
from gangline.live.monitoring.metrics import Metrics


@asynccontextmanager
async def listening(
    host: str, port: int, ready: Callable[[], bool], metrics: Metrics
) -> AsyncIterator[None]:
    async def livez(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readyz(_: web.Request) -> web.Response:
        if ready():
            return web.Response(text="ok\n")
        return web.Response(status=503, text="not in sync with the API server\n")

    async def exposition(_: web.Request) -> web.Response:
        headers = {"Content-Type": CONTENT_TYPE_LATEST}
        return web.Response(body=generate_latest(metrics.registry), headers=headers)

    app = web.Application()
    app.add_routes(
        [web.get("/livez", livez), web.get("/readyz", readyz), web.get("/metrics", exposition)]
    )
    async with serving(app, host, port):
        yield


@asynccontextmanager
async def serving(app: web.Application, host: str, port: int) -> AsyncIterator[int]:
    """Yields the port, which the system chooses if `port` is 0."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1, handler_cancellation=True)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host or None, port).start()
        except OSError as error:
            raise StartupError(
                f"Cannot listen on {host}:{port} ({error.strerror}). Choose another with --listen."
            ) from error
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()
