"""Puts a service's routers and lifespan together as a FastStream application."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from typing import Any

from faststream import FastStream
from faststream.nats import NatsRouter

from henshin_contracts import Parked, Retried
from henshin_runtime.app.broker import Broker
from henshin_runtime.app.http import serving
from henshin_runtime.app.jobs import background
from henshin_runtime.app.service import Service
from henshin_runtime.bus.jetstream import BusError
from henshin_runtime.clock import using_clock
from henshin_runtime.errors import Misconfigured, Refused
from henshin_runtime.telemetry.exporters import tracer_provider
from henshin_runtime.telemetry.logs import log, log_as_json
from henshin_runtime.telemetry.tracing import tracer

Lifespan = Callable[[], AbstractAsyncContextManager[None]]


def application(service: Service, *routers: NatsRouter, lifespan: Lifespan) -> FastStream:
    """Adds what every service has: parking, tracing, an HTTP port, and the wait for `henshin setup`."""
    broker = Broker(service.bus, service.consumers, service.clock.timings.shutdown_grace)
    broker.include_routers(*routers, _parking_router(service))
    _add_workers(service, broker)

    @asynccontextmanager
    async def whole_lifespan() -> AsyncIterator[None]:
        if not logging.getLogger().handlers:
            log_as_json(service.name)
        provider = tracer_provider(service.name, service.environment)
        tracer.set(provider.get_tracer("henshin"))
        settings = service.settings
        async with AsyncExitStack() as stack:
            stack.enter_context(using_clock(service.clock))
            stack.push_async_callback(asyncio.to_thread, provider.shutdown)
            stack.push_async_callback(service.bus.close)
            await stack.enter_async_context(background(service.playbooks.follow, after=service.set_up))
            await stack.enter_async_context(lifespan())
            stack.push_async_callback(service.timers.finish)
            await stack.enter_async_context(background(service.timers.run, after=service.set_up))
            await stack.enter_async_context(serving(service.http, settings.http_host, settings.http_port))
            stack.callback(service.stopping.set)
            yield

    app = FastStream(broker, lifespan=whole_lifespan, logger=None)
    app.context.set_global("service", service)

    # A hook, since FastStream notices SIGTERM during its hooks but not while it enters the lifespan.
    @app.on_startup
    async def wait_for_setup() -> None:
        await _wait_for_setup(service)

    @app.after_startup
    async def report_ready() -> None:
        service.health.waiting_for = ""
        log.info("Started", extra={"port": service.settings.http_port})

    return app


def _parking_router(service: Service) -> NatsRouter:
    router = NatsRouter()
    router.publisher(**service.writes(Parked))
    if service.consumers:

        @router.subscriber(**service.reads(Retried, workers=4, blocking=False))
        async def on_retried(retried: Retried) -> None:
            consumer = service.consumers.get(retried.consumer)
            if consumer and not retried.dismissed:
                await consumer.retry(retried)

    return router


def _add_workers(service: Service, broker: Broker) -> None:
    """Repeats each subscriber. `max_workers` would fetch ahead, and those messages get no heartbeat."""
    subscribers: list[Any] = broker.subscribers
    for subscriber in subscribers:
        if consumer := service.consumers.get(subscriber.config.durable_name):
            consumer.handler = subscriber.calls[0].handler
            service.health.checks[consumer.name] = consumer.check
            options = service.subscriber_options(consumer)
            for _ in range(consumer.workers - 1):
                broker.subscriber(**options, include_in_schema=False)(consumer.handler)


async def _wait_for_setup(service: Service) -> None:
    bus, health = service.bus, service.health
    health.waiting_for = f"Waiting for the bus at {bus.address}."
    try:
        await bus.connect()
    except Exception as error:
        raise Misconfigured(f"The bus at {bus.address} refused: {error}. Check HENSHIN_NATS_URL.") from None
    while True:
        try:
            await service.playbooks.refresh()
            return service.set_up.set()
        except (BusError, Refused) as error:
            waiting_for = f"Waiting for `henshin setup`: {error}"
            if waiting_for != health.waiting_for:
                log.warning(waiting_for)
            health.waiting_for = waiting_for
            await asyncio.sleep(0.5)
