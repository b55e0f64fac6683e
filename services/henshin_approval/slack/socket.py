"""Keeps the Socket Mode connection. An envelope is acknowledged only after its handler has stored it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from prometheus_client import Gauge

from henshin_runtime.errors import Refused
from henshin_runtime.slack.client import TIMEOUT, Slack, SlackUnavailable
from henshin_runtime.telemetry.logs import log

if TYPE_CHECKING:
    from slack_sdk.socket_mode.async_client import AsyncBaseSocketModeClient
    from slack_sdk.socket_mode.request import SocketModeRequest

CONNECTED = Gauge("henshin_slack_connected", "1 while clicks from Slack can arrive")

Payload = dict[str, Any]


class Ack(NamedTuple):
    payload: Payload | None = None
    then: Callable[[], Awaitable[object]] | None = None
    """Runs after the acknowledgement. Calls to Slack belong here, outside the three seconds."""


Handler = Callable[[Payload], Awaitable[Ack]]


def route_of(envelope: str, payload: Payload) -> str:
    """An event's type such as `app_mention`, an interaction's such as `block_actions`, or the envelope's."""
    inner = payload.get("event", {}) if envelope == "events_api" else payload
    return str(inner.get("type", envelope))


class Socket:
    def __init__(self, slack: Slack, routes: dict[str, Handler]) -> None:
        self._slack = slack
        self._routes = routes

    async def listen(self) -> None:
        # The SDK retries a bad token or a spent address for ever and in silence, so we reconnect.
        while True:
            with suppress(SlackUnavailable, TimeoutError):
                await self._connection()
            await asyncio.sleep(1)

    async def _connection(self) -> None:
        from slack_sdk.socket_mode.aiohttp import SocketModeClient

        token = self._slack.settings.app_token
        opened = await self._slack.call("apps_connections_open", app_token=token)
        client = SocketModeClient(token, web_client=self._slack.client, auto_reconnect_enabled=False)
        client.wss_uri = opened["url"]
        client.socket_mode_request_listeners.append(self._dispatch)
        try:
            async with asyncio.timeout(TIMEOUT):
                await client.connect()  # type: ignore[no-untyped-call]
            CONNECTED.set(1)
            log.info("Connected to Slack")
            # One miss may be the SDK changing connections because Slack asked it to.
            misses = 0
            while misses < 2:
                await asyncio.sleep(1)
                misses = 0 if await client.is_connected() else misses + 1
            log.warning("The connection to Slack was lost")
        finally:
            CONNECTED.set(0)
            await client.close()  # type: ignore[no-untyped-call]

    async def _dispatch(self, client: "AsyncBaseSocketModeClient", request: "SocketModeRequest") -> None:
        route = route_of(request.type, request.payload)
        try:
            handler = self._routes.get(route)
            ack = await handler(request.payload) if handler else Ack()
            extra = {"payload": ack.payload} if ack.payload else {}
            await client.send_socket_mode_response({"envelope_id": request.envelope_id, **extra})
            if ack.then:
                await ack.then()
        except (SlackUnavailable, Refused) as error:
            log.warning("Could not answer in Slack: %s", error.reason, extra={"route": route})
        except Exception:
            # Without an acknowledgement, Slack sends an event again and marks a click as failed.
            log.exception("A message from Slack failed", extra={"route": route})
