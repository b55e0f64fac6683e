"""FastStream's NATS broker, on the service's own connection and with one pull for each consumer."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from fast_depends.library.serializer import OptionItem
from fast_depends.pydantic import PydanticSerializer
from faststream.nats import NatsBroker
from nats.aio.client import Client
from nats.js import JetStreamContext
from pydantic import ConfigDict

from henshin_runtime.app.consumer import Consumer
from henshin_runtime.app.middleware import ConsumerPolicy
from henshin_runtime.app.pull import SharedPull
from henshin_runtime.app.replies import FramedReplies
from henshin_runtime.bus.connection import Bus


class Broker(NatsBroker):
    """Runs FastStream on the service's connection, which the lifespan opens and closes.

    One that FastStream makes stops reconnecting for good after a refused login or a full server, and is
    closed before the lifespan has ended, which still needs it.
    """

    def __init__(self, bus: Bus, consumers: Mapping[str, Consumer], grace: float) -> None:
        super().__init__(
            bus.address.split(", "),
            middlewares=[ConsumerPolicy, FramedReplies],
            graceful_timeout=grace,
            # The decoders have validated each message already.
            apply_types=False,
            serializer=_SharedModels(),
            # Its log lines would quote exceptions, and those may quote mail.
            logger=None,
        )
        self._bus, self._consumers = bus, consumers

    async def _connect(self) -> Client:
        client = self._bus.client
        self.config.connect(client)
        self.config.connection_state.connect(client, _JetStream(self._bus, self._consumers))
        return client

    async def stop(self, *_: object) -> None:
        self._connection = None
        # Unsubscribing fails while the bus is away, and the handlers have finished by then.
        with suppress(ExceptionGroup):
            await super().stop()


class _SharedModels(PydanticSerializer):
    """Makes one model for each signature, not one for each of a consumer's many subscribers."""

    def __init__(self) -> None:
        # Only `faststream docs` reads them.
        super().__init__(ConfigDict(defer_build=True, arbitrary_types_allowed=True))
        self._made: dict[object, Any] = {}

    def __call__(self, *, name: str, options: list[OptionItem], response_type: Any) -> Any:
        key = (name, *(option.field_type for option in options))
        if key not in self._made:
            self._made[key] = super().__call__(name=name, options=options, response_type=response_type)
        return self._made[key]


class _JetStream(JetStreamContext):
    def __init__(self, bus: Bus, consumers: Mapping[str, Consumer]) -> None:
        super().__init__(bus.client)
        self._pulls = {name: SharedPull(bus.journal.stream, one) for name, one in consumers.items()}

    async def pull_subscribe(self, subject: str, durable: str, stream: str, **_: object) -> Any:  # type: ignore[override]
        """Joins the consumer's shared pull.

        nats-py would make a missing consumer itself, with limits that drop messages.
        """
        return await self._pulls[durable].subscribe()
