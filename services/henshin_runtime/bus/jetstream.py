"""The JetStream calls that the journal, the files and the buckets stand on."""

import asyncio
import base64
import math
import time
from collections.abc import AsyncIterator
from contextvars import ContextVar
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg
from pydantic_core import from_json, to_json

from henshin_runtime.errors import Refused

TIMEOUT = 3.0
# Through a cluster's leader election, which takes up to 7 s.
_TRIES = 5
# The server closes a connection that sends more than 1 MiB, headers included.
MAX_BYTES = 1_000_000

_NO_MESSAGE = 10037
_WRONG_SEQUENCE = 10071
_RIVAL_IN_FLIGHT = 10164
# The account's quota, and the server's limit.
_NO_ROOM = (10002, 10023)
# In bytes: the least and the most of an account's quota that is kept free.
_LEAST_MARGIN, _MOST_MARGIN = 512 * 1024, 256 * 2**20
# Bytes a second. The quota is not looked at again until this rate could have used it up.
_FASTEST_FILL = 200 * 2**20
_room_until: WeakKeyDictionary[Client, float] = WeakKeyDictionary()
may_use_margin = ContextVar("may_use_margin", default=False)

MAKE_ROOM = "Raise max_file_store in nats-server, or free its disk, and then run `henshin setup`."


class BusError(Exception):
    """The bus did not answer, or said no. Whether a write took effect is not known."""

    def __init__(self, description: str, code: int = 0) -> None:
        super().__init__(description)
        self.code = code


class StoreFull(BusError):
    """The write was refused for lack of room. Nothing is wrong with it, so it waits."""

    def __init__(self) -> None:
        super().__init__(f"The bus's store is full. {MAKE_ROOM}")


class Stored(NamedTuple):
    subject: str
    sequence: int
    data: bytes


def header(message: Msg, name: str) -> str | None:
    """Reads one header's value.

    nats-py gives lists of values when fast-mail-parser is installed, as it is here.
    """
    value: str | list[str] | None = (message.headers or {}).get(name)
    return value[0] if isinstance(value, list) else value


async def call(
    client: Client, subject: str, body: bytes = b"", headers: dict[str, str] | None = None
) -> dict[str, Any]:
    """Makes a JetStream request and returns its answer.

    Every call made here is safe to repeat, so one that meets no leader is tried again.
    """
    task = asyncio.current_task()
    stops = task.cancelling() if task else 0
    for tries_left in reversed(range(_TRIES)):
        try:
            reply = await client.request(subject, body, timeout=TIMEOUT, headers=headers)
        except nats.errors.Error as error:
            if not tries_left or not client.is_connected:
                raise BusError(f"The bus did not answer ({type(error).__name__}).") from error
        else:
            # Python 3.11's wait_for drops a cancellation that coincides with the reply.
            if task and task.cancelling() > stops:
                raise asyncio.CancelledError
            answer: dict[str, Any] = from_json(reply.data)
            fault = answer.get("error")
            if fault is None:
                return answer
            if fault.get("err_code") in _NO_ROOM or "no space left" in fault["description"]:
                raise StoreFull
            passing = fault["code"] == 503 or fault.get("err_code") == _RIVAL_IN_FLIGHT
            if not tries_left or not passing or "per subject exceeded" in fault["description"]:
                raise BusError(fault["description"], fault.get("err_code", 0))
        await asyncio.sleep(0.05 * 3 ** (_TRIES - 1 - tries_left))
    raise AssertionError("the last try returns or raises")


async def refuse_near_quota(client: Client) -> None:
    """Raises `StoreFull` where less than a tenth of the account's quota is left.

    A cluster's nodes learn of each other's use late, so a burst would overshoot the quota, and leave no room
    to pause. And nats-server 2.9 stores a write first and takes it back if it is over: the old value is then
    gone, and some nodes keep what others drop.
    """
    if time.monotonic() < _room_until.get(client, 0):
        return
    account = await call(client, "$JS.API.INFO")
    quota = account["limits"]["max_storage"]
    margin = max(min(quota // 10, _MOST_MARGIN), _LEAST_MARGIN)
    room = quota - account["storage"] if quota > 0 else math.inf
    if room < (_LEAST_MARGIN if may_use_margin.get() else margin):
        raise StoreFull
    _room_until[client] = time.monotonic() + min((room - margin) / _FASTEST_FILL, 60)


class Stream:
    def __init__(self, client: Client, name: str) -> None:
        self.client = client
        self.name = name

    async def api(self, operation: str, body: object = None, *, of: str = "") -> dict[str, Any]:
        """A JetStream API call on this stream or, with `of`, on one of its consumers."""
        subject = f"$JS.API.{operation}.{self.name}" + (f".{of}" if of else "")
        return await call(self.client, subject, to_json(body) if body else b"")

    async def get(self, subject: str) -> Stored | None:
        """Reads a subject's last message from the leader.

        A direct get can miss a write that was just acknowledged.
        """
        return await self._get({"last_by_subj": subject})

    async def at(self, sequence: int) -> Stored | None:
        return await self._get({"seq": sequence})

    async def after(self, sequence: int) -> Stored | None:
        return await self._get({"seq": sequence + 1, "next_by_subj": ">"})

    async def walk(self, subjects: str) -> AsyncIterator[Stored]:
        """Every message under a wildcard. Slow on a large stream, so no decision rests on it."""
        sequence = 1
        while stored := await self._get({"seq": sequence, "next_by_subj": subjects}):
            yield stored
            sequence = stored.sequence + 1

    async def put(self, subject: str, data: bytes, *, after: int = 0) -> int | None:
        """Writes only if the subject's last sequence is `after`. Returns the new one, or None.

        None can also mean that an earlier try of this very call won, so read back where it matters.
        """
        if len(data) > MAX_BYTES:
            raise Refused("too_large", f"A message of {len(data):,} bytes is past the bus's limit of 1 MB.")
        await refuse_near_quota(self.client)
        try:
            answer = await call(
                self.client, subject, data, {"Nats-Expected-Last-Subject-Sequence": str(after)}
            )
        except BusError as error:
            if error.code == _WRONG_SEQUENCE or "per subject exceeded" in str(error):
                return None
            raise
        return int(answer["seq"])

    async def delete(self, sequence: int) -> None:
        """Deletes a message. It overwrites the bytes in the store's files too, which a purge does not."""
        try:
            await self.api("STREAM.MSG.DELETE", {"seq": sequence})
        except BusError:
            if await self.at(sequence):
                raise

    async def _get(self, query: dict[str, object]) -> Stored | None:
        try:
            message = (await self.api("STREAM.MSG.GET", query))["message"]
        except BusError as error:
            if error.code == _NO_MESSAGE:
                return None
            raise
        return Stored(message["subject"], message["seq"], base64.b64decode(message.get("data", "")))


def deliveries(message: Msg) -> int:
    """How often a pulled message has been delivered, this time included."""
    tokens = message.reply.split(".")
    return int(tokens[4 if len(tokens) == 9 else 6])


def sequences(message: Msg) -> tuple[int, int, int]:
    """A pulled message's place in the stream and in the consumer, and how many more are pending."""
    tokens = message.reply.split(".")
    first = 5 if len(tokens) == 9 else 7
    return int(tokens[first]), int(tokens[first + 1]), int(tokens[first + 3])
