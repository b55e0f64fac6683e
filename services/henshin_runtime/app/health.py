"""Tells whether a service is ready, on /healthz, /readyz and /metrics."""

import asyncio
from collections.abc import Awaitable, Callable

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from henshin_runtime.bus.connection import Bus

Check = Callable[[], Awaitable[object]]


async def _failing(checks: dict[str, Check]) -> dict[str, str]:
    results = await asyncio.gather(
        *(asyncio.wait_for(check(), 2) for check in checks.values()), return_exceptions=True
    )
    return {
        name: str(result) or type(result).__name__
        for name, result in zip(checks, results, strict=True)
        if isinstance(result, Exception)
    }


class Health:
    def __init__(self, bus: Bus) -> None:
        self.waiting_for = "Starting."
        """Empty once the service has started."""
        self.checks: dict[str, Check] = {}
        """The service is not ready while one of them raises."""
        self.warnings: dict[str, Check] = {}
        """What one of them raises is shown, and the service stays ready."""
        self._bus = bus

    async def failing_checks(self) -> dict[str, str]:
        if self.waiting_for:
            return {"start": self.waiting_for}
        if not self._bus.client.is_connected:
            return {"bus": f"Not connected to {self._bus.address}: {self._bus.trouble}"}
        return await _failing(self.checks)

    async def current_warnings(self) -> dict[str, str]:
        started = not self.waiting_for and self._bus.client.is_connected
        return await _failing(self.warnings) if started else {}

    def add_routes(self, router: APIRouter, service: str) -> None:
        @router.get("/healthz", include_in_schema=False)
        async def alive() -> dict[str, str]:
            return {"service": service}

        @router.get("/readyz", include_in_schema=False)
        async def ready() -> Response:
            found, warnings = await asyncio.gather(self.failing_checks(), self.current_warnings())
            answer = {"ready": not found, "troubles": found, "warnings": warnings}
            return JSONResponse(answer, 503 if found else 200)

        @router.get("/metrics", include_in_schema=False)
        async def metrics() -> Response:
            # The checks also refresh the gauges.
            await asyncio.gather(self.failing_checks(), self.current_warnings())
            return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)
