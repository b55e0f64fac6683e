"""Asking a service, and answering.

An answer is any number of replies and then an end mark, so it can be long or slow. A reply larger than
one bus message goes in pieces.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any, TypeVar, cast

import nats.errors

from henshin_contracts import Refusal, Unreadable
from henshin_contracts.message import Message
from henshin_contracts.requests import Request
from henshin_contracts.subjects import request_subject
from henshin_runtime.bus.connection import Bus
from henshin_runtime.bus.jetstream import MAX_BYTES, BusError, header
from henshin_runtime.errors import Refused
from henshin_runtime.telemetry.logs import log

R = TypeVar("R", bound=Message)

PATIENCE = 10.0
_FRAME = "Henshin-Frame"


async def ask(bus: Bus, request: Request[R], *, patience: float = PATIENCE) -> R:
    """The one reply to a request. Raises `Refused` with the service's reason."""
    (reply,) = [reply async for reply in replies(bus, request, patience=patience)]
    return reply


async def replies(bus: Bus, request: Request[R], *, patience: float = PATIENCE) -> AsyncIterator[R]:
    """Sends a request and yields its replies.

    Waits up to `patience` for the service to appear, and as long for each sign of life.
    """
    body = request.model_dump_json().encode()
    if len(body) > MAX_BYTES:
        raise Refused("too_large", "The request is larger than the bus's limit of 1 MB.")
    subject = request_subject(bus.prefix, request.service, request.name)
    silent = Refused("unavailable", f"The {request.service} service did not answer. Is it running?")
    give_up = time.monotonic() + patience
    inbox = await bus.client.subscribe(bus.client.new_inbox())
    try:
        await bus.client.publish(subject, body, reply=inbox.subject)
        pieces: list[bytes] = []
        while True:
            try:
                message = await inbox.next_msg(patience)
            except nats.errors.TimeoutError:
                raise silent from None
            match header(message, _FRAME):
                case "piece":
                    pieces.append(message.data)
                case "reply":
                    yield cast(R, request.reply.model_validate_json(b"".join([*pieces, message.data])))
                    pieces.clear()
                case "end":
                    return
                case "refused":
                    refusal = Refusal.model_validate_json(message.data)
                    raise Refused(refusal.code, refusal.reason)
                case None if time.monotonic() > give_up:
                    raise silent
                case None:
                    # The server's own word that nobody listens: nothing has happened, so ask again.
                    await asyncio.sleep(0.1)
                    await bus.client.publish(subject, body, reply=inbox.subject)
    finally:
        with suppress(nats.errors.Error):
            await inbox.unsubscribe()


async def answer(bus: Bus, inbox: str, kind: type[Request[Any]], answers: AsyncIterator[Message]) -> None:
    # A reply subject can steer the server's own messages onto any subject, past permissions. Those
    # never carry an inbox to answer to.
    if not inbox.startswith("_INBOX."):
        return

    async def send(frame: str, data: bytes = b"") -> None:
        with suppress(nats.errors.Error):
            await bus.client.publish(inbox, data, headers={_FRAME: frame})

    async def keep_alive() -> None:
        while True:
            await asyncio.sleep(2)
            await send("alive")

    alive = asyncio.create_task(keep_alive())
    try:
        async for reply in answers:
            data = reply.model_dump_json().encode()
            while len(data) > MAX_BYTES:
                await send("piece", data[:MAX_BYTES])
                data = data[MAX_BYTES:]
            await send("reply", data)
        await send("end")
    except Exception as error:
        await send("refused", _refusal(kind, error).model_dump_json().encode())
    finally:
        alive.cancel()


def _refusal(kind: type[Request[Any]], error: Exception) -> Refusal:
    if isinstance(error, Refused):
        return Refusal(code=error.code, reason=error.reason)
    if isinstance(error, Unreadable):
        return Refusal(code="unreadable", reason=f"An event of this case cannot be read. {error}")
    if isinstance(error, BusError):
        return Refusal(code="unavailable", reason=f"{error} Try again.")
    log.error("A request failed", exc_info=error, extra={"request": kind.name})
    return Refusal(
        code="failed", reason=f"The {kind.service} service failed ({type(error).__name__}). See its log."
    )
