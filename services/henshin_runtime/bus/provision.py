"""Creates or upgrades what Henshin keeps on the bus, with only what nats-server 2.9.10 has."""

from henshin_contracts import Event, event_subject
from henshin_contracts.events import EVENTS
from henshin_contracts.subjects import READS, SERVICES
from henshin_runtime.bus.buckets import BUCKETS
from henshin_runtime.bus.connection import Bus
from henshin_runtime.bus.jetstream import BusError, Stream
from henshin_runtime.clock import timings
from henshin_runtime.timers.store import timer_bucket

SECOND = 10**9
NO_STREAM = 10059
NO_CONSUMER = 10014

_WRITE_ONCE = {"max_msgs_per_subject": 1, "discard": "new", "discard_new_per_subject": True}


async def provision(bus: Bus, replicas: int | None) -> None:
    """Creates or updates the streams, buckets and consumers.

    Without `replicas`, a stream keeps the number that it has.
    """
    streams: dict[str, dict[str, object]] = {
        bus.journal.stream.name: {"subjects": [event_subject(bus.prefix, "*")], **_WRITE_ONCE},
        bus.files.stream.name: {"subjects": [f"{bus.prefix}_files.>"], **_WRITE_ONCE},
    }
    for name, keep in (*BUCKETS.items(), *((timer_bucket(service), None) for service in SERVICES)):
        streams[f"KV_{bus.prefix}-{name}"] = {
            "subjects": [f"$KV.{bus.prefix}-{name}.>"],
            "max_msgs_per_subject": 1,
            "discard": "new",
            "allow_rollup_hdrs": True,
            "max_age": int(keep.total_seconds()) * SECOND if keep else 0,
        }
    for stream_name, config in streams.items():
        stream = Stream(bus.client, stream_name)
        try:
            existing = (await stream.api("STREAM.INFO"))["config"]
        except BusError as error:
            if error.code != NO_STREAM:
                raise
            existing = {}
        config |= {
            "name": stream_name,
            "storage": "file",
            "num_replicas": replicas or existing.get("num_replicas", 1),
        }
        # Direct gets can be stale, and can be made to store a chosen body on any subject.
        config["allow_direct"] = False
        await stream.api("STREAM.UPDATE" if existing else "STREAM.CREATE", config)
    for service, events in READS.items():
        for event in events:
            await create_consumer(bus, f"{service}-{event}", EVENTS[event])


async def create_consumer(bus: Bus, durable: str, kind: type[Event]) -> None:
    """Creates a durable consumer.

    A new consumer starts at the journal's beginning. One that exists keeps its place.
    """
    config = {
        "durable_name": durable,
        "filter_subject": event_subject(bus.prefix, kind.name),
        "deliver_policy": "all",
        "ack_policy": "explicit",
        "ack_wait": int(timings().ack_wait * SECOND),
        # The server drops a message silently at max_deliver, and waiting messages count against
        # max_ack_pending, where they would block fresh ones.
        "max_deliver": -1,
        "max_ack_pending": -1,
    }
    stream = bus.journal.stream
    await stream.api("CONSUMER.DURABLE.CREATE", {"stream_name": stream.name, "config": config}, of=durable)


async def rewind(bus: Bus, service: str) -> list[str]:
    """Makes a service's consumers anew, so that they start from the beginning. Returns their names."""
    stream = bus.journal.stream
    names: list[str] = (await stream.api("CONSUMER.NAMES"))["consumers"] or []
    # Old requests to retry are not history to learn from, and would only repeat what is replayed anyway.
    names = [name for name in names if name.startswith(f"{service}-") and not name.endswith("-retried")]
    for name in names:
        try:
            await stream.api("CONSUMER.DELETE", of=name)
        except BusError as error:
            # A call whose answer was slow is repeated, and then finds its own work done.
            if error.code != NO_CONSUMER:
                raise
        await create_consumer(bus, name, EVENTS[name.rpartition("-")[2]])
    return names
