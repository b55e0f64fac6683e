"""What a service's `app.py` wires its handlers to."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import AsyncExitStack
from typing import Any, TypeVar

from nats.aio.msg import Msg

from henshin_contracts import Event, Parked, Retried
from henshin_contracts.message import Message
from henshin_contracts.requests import Request
from henshin_contracts.subjects import READS, ServiceName, request_subject
from henshin_runtime.app.http import health_routes, serving
from henshin_runtime.app.middleware import Consumer
from henshin_runtime.bus.connection import Bus
from henshin_runtime.bus.jetstream import BusError
from henshin_runtime.bus.requests import answer
from henshin_runtime.errors import Later, Refused
from henshin_runtime.playbook.store import Playbooks
from henshin_runtime.settings import Environment, Settings
from henshin_runtime.telemetry.exporters import tracer_provider
from henshin_runtime.telemetry.logs import log
from henshin_runtime.telemetry.tracing import tracer

E = TypeVar("E", bound=Event)
F = TypeVar("F", bound=Callable[..., Any])
Job = Callable[[], Coroutine[Any, Any, None]]


class Service:
    """Wiring only registers. Nothing touches the bus before `run`."""

    def __init__(self, name: ServiceName, environment: Environment) -> None:
        self.name = name
        self.environment = environment
        self.settings = Settings.read(environment)
        self.bus = Bus(self.settings, name)
        self.journal = self.bus.journal
        self.playbooks = Playbooks(self.bus)
        self.http = health_routes(name, self.failing_checks)
        self.resources = AsyncExitStack()
        """Closed after the last handler has finished."""
        self.consumers: dict[str, Consumer[Any]] = {}
        self._jobs: list[Job] = [self.playbooks.follow]
        self._checks: dict[str, Callable[[], Awaitable[object]]] = {}
        self._requests: dict[type[Request[Any]], Callable[[Any], AsyncIterator[Message]]] = {}
        self._answering: set[asyncio.Task[None]] = set()
        self._waiting_for = "Starting."
        if "retried" in READS[name]:
            self.on(Retried, blocking=False)(self._retry)

    def on(
        self, kind: type[E], *, workers: int = 16, purpose: str = "", blocking: bool = True
    ) -> Callable[[Callable[[E], Awaitable[None]]], Callable[[E], Awaitable[None]]]:
        """Handles every event of a kind, at least once.

        `purpose` names a further consumer of the same kind. `blocking=False` says that the case goes
        on without this handler, so parking its message leaves the case's state alone.
        """

        def register(handler: Callable[[E], Awaitable[None]]) -> Callable[[E], Awaitable[None]]:
            name = "-".join(filter(None, (self.name, purpose, kind.name)))
            consumer = Consumer(self.bus, name, kind, handler, workers=workers, blocking=blocking)
            self.consumers[name] = consumer
            self._checks[name] = consumer.check
            self._jobs.append(consumer.run)
            return handler

        return register

    def answers(self, kind: type[Request[Any]]) -> Callable[[F], F]:
        """The handler returns one reply or yields several, and may raise `Refused`."""

        def register(handler: F) -> F:
            async def single(request: Request[Any]) -> AsyncIterator[Message]:
                yield await handler(request)

            self._requests[kind] = handler if inspect.isasyncgenfunction(handler) else single
            return handler

        return register

    def background(self, job: Job) -> Job:
        """Runs `job` while the service runs, and starts it again if it fails."""
        self._jobs.append(job)
        return job

    def every(self, seconds: float) -> Callable[[Job], Job]:
        def register(job: Job) -> Job:
            async def repeat() -> None:
                while True:
                    await job()
                    await asyncio.sleep(seconds)

            repeat.__name__ = job.__name__
            self._jobs.append(repeat)
            return job

        return register

    def check(self, name: str, check: Callable[[], Awaitable[object]]) -> None:
        """The service is not ready while `check` raises `Refused`."""
        self._checks[name] = check

    async def failing_checks(self) -> dict[str, str]:
        if self._waiting_for:
            return {"start": self._waiting_for}
        if not self.bus.client.is_connected:
            return {"bus": f"Not connected to {self.bus.address}: {self.bus.trouble}"}
        results = await asyncio.gather(
            *(asyncio.wait_for(check(), 2) for check in self._checks.values()), return_exceptions=True
        )
        return {
            name: str(result) or type(result).__name__
            for name, result in zip(self._checks, results, strict=True)
            if isinstance(result, Exception)
        }

    async def run(self) -> None:
        """Serves until cancelled, then lets running handlers finish."""
        provider = tracer_provider(self.name, self.environment)
        tracer.set(provider.get_tracer("henshin"))
        async with AsyncExitStack() as stack:
            stack.push_async_callback(asyncio.to_thread, provider.shutdown)
            stack.push_async_callback(self.bus.close)
            await stack.enter_async_context(self.resources)
            await stack.enter_async_context(
                serving(self.http, self.settings.http_host, self.settings.http_port)
            )
            await self._wait_for_setup()
            stack.push_async_callback(self._finish_answers)
            async with asyncio.TaskGroup() as group:
                for job in self._jobs:
                    group.create_task(self._keep_running(job))
                for kind, handler in self._requests.items():
                    await self._listen(kind, handler)
                self._waiting_for = ""
                log.info("Started", extra={"port": self.settings.http_port})

    async def _retry(self, retried: Retried) -> None:
        consumer = self.consumers.get(retried.consumer)
        if consumer is None or retried.dismissed:
            return
        parked = await self.journal.require(Parked, retried.case, retried.slot)
        stored = await self.journal.stream.get(parked.subject)
        if stored is None:
            return
        try:
            await consumer.handle(stored.subject, stored.data, parked.sequence)
        except (Later, BusError):
            raise
        except Exception as error:
            await consumer.park(stored.subject, parked.sequence, error, retried.turn + 1)

    async def _wait_for_setup(self) -> None:
        self._waiting_for = f"Waiting for the bus at {self.bus.address}."
        try:
            await self.bus.connect()
        except Exception as error:
            reason = f"The bus at {self.bus.address} refused: {error}. Check HENSHIN_NATS_URL."
            raise Refused("misconfigured", reason) from None
        while True:
            try:
                await self.playbooks.refresh()
                return
            except (BusError, Refused) as error:
                waiting_for = f"Waiting for `henshin setup`: {error}"
                if waiting_for != self._waiting_for:
                    log.warning(waiting_for)
                self._waiting_for = waiting_for
                await asyncio.sleep(0.5)

    async def _keep_running(self, job: Job) -> None:
        while True:
            try:
                return await job()
            except (BusError, Refused) as error:
                log.warning("%s is interrupted: %s", job.__name__, error)
            except Exception:
                log.exception("%s failed and starts again", job.__name__)
            await asyncio.sleep(1)

    async def _listen(
        self, kind: type[Request[Any]], handler: Callable[[Any], AsyncIterator[Message]]
    ) -> None:
        async def start(message: Msg) -> None:
            task = asyncio.create_task(answer(self.bus, message, kind, handler))
            self._answering.add(task)
            task.add_done_callback(self._answering.discard)

        subject = request_subject(self.bus.prefix, self.name, kind.name)
        await self.bus.client.subscribe(subject, queue=self.name, cb=start)

    async def _finish_answers(self) -> None:
        if self._answering:
            await asyncio.wait(self._answering, timeout=5)
        for task in self._answering:
            task.cancel()
