"""What one service's parts share, and the FastStream options that tie a contract to the bus."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from fastapi import FastAPI
from faststream import AckPolicy
from faststream.nats import JStream, PullSub
from nats.aio.msg import Msg

from henshin_contracts import Event, event_subject
from henshin_contracts.requests import Request
from henshin_contracts.subjects import ServiceName, request_subject
from henshin_runtime.app.attempts import Attempts
from henshin_runtime.app.consumer import Consumer, decode_event
from henshin_runtime.app.health import Health
from henshin_runtime.app.replies import RequestMessage, decode_request
from henshin_runtime.bus.buckets import BucketName
from henshin_runtime.bus.connection import Bus
from henshin_runtime.clock import SYSTEM_CLOCK, Clock
from henshin_runtime.playbook.store import Playbooks
from henshin_runtime.settings import Environment, Settings
from henshin_runtime.timers.runner import Timers

Options = dict[str, Any]
E = TypeVar("E", bound=Event)

_REQUESTS_AT_ONCE = 256


@dataclass(frozen=True)
class Stores:
    """What a service touches beside its subscribers and publishers. Its NATS user may do no more."""

    reads: tuple[BucketName, ...] = ()
    writes: tuple[BucketName, ...] = ()
    deletes: tuple[BucketName, ...] = ()
    files: bool = False
    """It stores and deletes files."""
    view: bool = False
    """It follows the whole journal."""
    erases: bool = False
    """It deletes events."""


class Service:
    """Holds what one service's parts share.

    Touches neither the bus nor the disk before its application starts.
    """

    def __init__(
        self, name: ServiceName, environment: Environment, stores: Stores, clock: Clock = SYSTEM_CLOCK
    ) -> None:
        self.name, self.environment, self.stores, self.clock = name, environment, stores, clock
        self.settings = Settings.read(environment)
        self.bus = Bus(self.settings, name)
        self.journal = self.bus.journal
        self.playbooks = Playbooks(self.bus)
        self.consumers: dict[str, Consumer] = {}
        self.timers = Timers(self.bus, name, self.consumers)
        self._attempts = Attempts(self.bus)
        self.health = Health(self.bus)
        self.health.checks["store"] = self.bus.room.check
        # FastAPI's own documentation pages load scripts from a CDN.
        self.http = FastAPI(title=f"Henshin {name}", docs_url=None, redoc_url=None, openapi_url=None)
        self.health.add_routes(self.http.router, name)
        self.set_up = asyncio.Event()
        """Set once the bus answers and holds a playbook."""
        self.stopping = asyncio.Event()

    def reads(
        self,
        kind: type[E],
        *,
        only: Callable[[E], object] | None = None,
        workers: int = 16,
        purpose: str = "",
        blocking: bool = True,
    ) -> Options:
        """Options for a `subscriber` that gets every event of a kind, at least once.

        Events that fail the test `only` are acknowledged without the handler, which costs much less.
        `purpose` names a further consumer of the same kind. `blocking=False` says that the case goes
        on without this handler, so parking its message leaves the case's state alone.
        """
        name = "-".join(filter(None, (purpose, kind.name)))
        consumer = Consumer(
            self.bus,
            self.timers,
            self._attempts,
            f"{self.name}-{name}",
            kind,
            only=only,
            workers=workers,
            blocking=blocking,
        )
        self.consumers[consumer.name] = consumer
        return self.subscriber_options(consumer) | {"title": f"{self.name}-reads-{name}"}

    def answers(self, kind: type[Request[Any]]) -> Options:
        """Options for a `subscriber` that answers a request. One replica gets each."""

        async def parse(raw: Msg) -> RequestMessage:
            return RequestMessage(raw, kind, self.bus)

        return {
            "subject": request_subject(self.bus.prefix, self.name, kind.name),
            "queue": self.name,
            "max_workers": _REQUESTS_AT_ONCE,
            "parser": parse,
            "decoder": decode_request,
            "no_reply": True,
            "title": f"{self.name}-{kind.name}",
        }

    def writes(self, kind: type[Event]) -> Options:
        """Options for a `publisher` that declares an event. `journal.append` writes it, once."""
        return {"subject": self._subject(kind), "schema": kind, "title": f"{self.name}-writes-{kind.name}"}

    def asks(self, kind: type[Request[Any]]) -> Options:
        """Options for a `publisher` that declares a request to another service. `ask` sends it."""
        subject = request_subject(self.bus.prefix, kind.service, kind.name)
        return {"subject": subject, "schema": kind, "title": f"{self.name}-asks-{kind.service}-{kind.name}"}

    def subscriber_options(self, consumer: Consumer) -> Options:
        return {
            "subject": self._subject(consumer.kind),
            "durable": consumer.name,
            # Declaring the stream would overwrite its write-once limits.
            "stream": JStream(self.journal.stream.name, declare=False),
            "pull_sub": PullSub(batch_size=1),
            "ack_policy": AckPolicy.NACK_ON_ERROR,
            "parser": consumer.parse,
            "decoder": decode_event,
            "no_reply": True,
        }

    def _subject(self, kind: type[Event]) -> str:
        return event_subject(self.bus.prefix, kind.name, "{case}", "{slot}")
