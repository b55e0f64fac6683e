"""One connection to NATS, and the stores on it."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit

import nats.errors
from nats.aio.client import Client

from henshin_runtime.bus.buckets import Bucket, BucketName, T
from henshin_runtime.bus.files import Files
from henshin_runtime.bus.jetstream import Stream
from henshin_runtime.bus.journal import Journal
from henshin_runtime.bus.room import Room
from henshin_runtime.clock import timings
from henshin_runtime.errors import Misconfigured
from henshin_runtime.settings import Settings
from henshin_runtime.telemetry.logs import log


class Bus:
    def __init__(self, settings: Settings, name: str) -> None:
        self.client = Client()
        self.prefix = prefix = settings.prefix
        self.journal = Journal(Stream(self.client, f"{prefix}-journal"), prefix)
        self.files = Files(Stream(self.client, f"{prefix}-files"), f"{prefix}_files")
        self.room = Room(self.client, prefix, self.files)
        self._servers = settings.bus_servers
        self._name = name
        self.trouble = ""
        """The connection's last error, for health checks."""
        self.login_refused = False
        """Kept apart, since the server's hanging up can come last."""

    def bucket(self, name: BucketName, kind: type[T]) -> Bucket[T]:
        return Bucket(Stream(self.client, f"KV_{self.prefix}-{name}"), kind)

    @property
    def address(self) -> str:
        """The servers without their credentials."""
        return ", ".join(re.sub(r"//.*@", "//", server) for server in self._servers)

    async def connect(self) -> None:
        """Waits for the server for as long as it takes, now and after every loss."""
        user = urlsplit(self._servers[0]).username
        await self.client.connect(
            self._servers,
            name=f"henshin {self._name}",
            # With a user for each service, nobody can subscribe to another's replies.
            inbox_prefix=f"_INBOX.{user}" if user and user.replace("-", "").isalnum() else "_INBOX",
            max_reconnect_attempts=-1,
            reconnect_time_wait=1,
            ping_interval=5,
            max_outstanding_pings=3,
            error_cb=self._note,
        )

    async def close(self) -> None:
        with suppress(nats.errors.Error, OSError, TimeoutError):
            if self.client.is_connected:
                await self.client.flush(1)
        with suppress(nats.errors.Error, OSError, TimeoutError, AssertionError):
            await asyncio.wait_for(self.client.close(), 2)

    async def _note(self, error: Exception) -> None:
        trouble = str(error) or type(error).__name__
        if trouble != self.trouble:
            log.warning("Trouble with the bus at %s: %s", self.address, trouble)
        self.trouble = trouble
        self.login_refused |= "authorization" in trouble.lower()


@asynccontextmanager
async def operator(settings: Settings) -> AsyncIterator[Bus]:
    """The bus for a command, which gives up on it after ten seconds."""
    bus = Bus(settings, "cli")
    try:
        await asyncio.wait_for(bus.connect(), timings().bus_timeout)
    except (TimeoutError, nats.errors.Error, OSError) as error:
        trouble = bus.trouble or str(error) or "no answer"
        advice = "Start it with `henshin up`, or set HENSHIN_NATS_URL."
        if bus.login_refused:
            advice = "Run this in the folder of `henshin up`, or put the login in HENSHIN_NATS_URL."
        raise Misconfigured(f"Cannot reach the bus at {bus.address} ({trouble}). {advice}") from None
    try:
        yield bus
    finally:
        await bus.close()
