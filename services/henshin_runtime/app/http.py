"""A service's HTTP port: health, metrics and its own routes."""

import asyncio
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext, suppress

import uvicorn
from fastapi import FastAPI, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from henshin_runtime.errors import Misconfigured


def health_routes(service: str, troubles: Callable[[], Awaitable[dict[str, str]]]) -> FastAPI:
    # FastAPI's own documentation pages load scripts from a CDN.
    app = FastAPI(title=f"Henshin {service}", docs_url=None, redoc_url=None, openapi_url=None)

    @app.get("/healthz", include_in_schema=False)
    async def alive() -> dict[str, str]:
        return {"service": service}

    @app.get("/readyz", include_in_schema=False)
    async def ready() -> Response:
        found = await troubles()
        return JSONResponse({"ready": not found, "troubles": found}, 503 if found else 200)

    @app.get("/metrics", include_in_schema=False)
    async def metrics() -> Response:
        # The checks also refresh the gauges.
        await troubles()
        return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)

    return app


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.stopping = asyncio.Event()

    async def main_loop(self) -> None:
        """uvicorn's own wakes ten times a second. Its tick only has to renew the Date header."""
        while not self.stopping.is_set():
            await self.on_tick(0)
            with suppress(TimeoutError):
                async with asyncio.timeout(5):
                    await self.stopping.wait()

    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        """The service handles signals, so that its handlers finish before the port closes."""
        return nullcontext()


@asynccontextmanager
async def serving(app: FastAPI, host: str, port: int) -> AsyncIterator[None]:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise Misconfigured(
            f"Cannot listen on {host}:{port}: {error.strerror}. Free the port or set HENSHIN_HTTP_PORT."
        ) from None
    config = uvicorn.Config(
        app, log_config=None, access_log=False, lifespan="off", ws="none", timeout_graceful_shutdown=2
    )
    server = _Server(config)
    task = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.stopping.set()
        await task
        listener.close()
