"""Answers requests in frames. FastStream's own reply is one message, and an answer here can be many."""

from collections.abc import AsyncIterator
from typing import Any

from faststream import BaseMiddleware, StreamMessage
from faststream.nats.message import NatsMessage
from nats.aio.msg import Msg
from pydantic import ValidationError

from henshin_contracts.message import Message
from henshin_contracts.requests import Request
from henshin_runtime.app.middleware import CallNext
from henshin_runtime.bus.connection import Bus
from henshin_runtime.bus.requests import answer
from henshin_runtime.errors import Refused


class RequestMessage(NatsMessage):
    def __init__(self, raw: Msg, kind: type[Request[Any]], bus: Bus) -> None:
        super().__init__(raw, raw.data)
        self.kind, self.bus = kind, bus


async def decode_request(message: RequestMessage) -> Request[Any]:
    try:
        return message.kind.model_validate_json(message.body)
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        where = ".".join(map(str, fault["loc"])) or "body"
        raise Refused("bad_request", f"The request's {where} is not valid: {fault['msg']}.") from None


class FramedReplies(BaseMiddleware[Any, Any]):
    """Sends a subscriber's answer in frames.

    A request's subscriber returns one reply or an async iterator of them, or raises `Refused`.
    """

    async def consume_scope(self, call_next: CallNext, msg: StreamMessage[Any]) -> Any:
        if not isinstance(msg, RequestMessage):
            return await call_next(msg)

        async def replies() -> AsyncIterator[Message]:
            result = await call_next(msg)
            if isinstance(result, Message):
                yield result
            else:
                async for reply in result:
                    yield reply

        return await answer(msg.bus, msg.raw_message.reply, msg.kind, replies())
