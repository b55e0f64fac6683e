"""Gives a stopped Henshin a long past, by writing recorded events straight into its journal."""

import asyncio
from contextlib import suppress

from henshin_contracts.identity import case_id
from henshin_runtime.bus.jetstream import call
from henshin_runtime.errors import Refused
from tests.support.harness import eventually

_AT_ONCE = 200


async def record(henshin, case, letter):
    """An answered case's events as (subject, body), with the four texts that make it this case."""
    stream = henshin.bus.journal.stream
    found = await henshin.bus.journal.load(case)
    assert found.state == "sent"
    stored = [await stream.get(f"henshin.{event.name}.{case}.{event.slot}") for event in found.events]
    own = (case, found.traceparent.split("-")[1], found.events[0].thread, letter.sender)
    return [(one.subject, one.data) for one in stored], own


async def write(henshin, recordings, count):
    bus, stream = henshin.bus, henshin.bus.journal.stream
    # These cases count as handled, so each consumer is made anew behind them.
    consumers = [one["config"] for one in (await stream.api("CONSUMER.LIST"))["consumers"]]
    consumers = [config for config in consumers if config.get("durable_name")]
    for config in consumers:
        await stream.api("CONSUMER.DELETE", of=config["durable_name"])
    expected = (await stream.api("STREAM.INFO"))["state"]["messages"]
    for number in range(count):
        events, old = recordings[number % len(recordings)]
        case = case_id("history", str(number))
        new = (case, case.ljust(32, "0"), case.ljust(32, "1"), f"earlier{number}@example.org")
        for subject, body in events:
            for before, after in zip(old, new, strict=True):
                body = body.replace(before.encode(), after.encode())
            expected += 1
            if expected % _AT_ONCE:
                await bus.client.publish(subject.replace(old[0], case), body)
            else:
                await call(bus.client, subject.replace(old[0], case), body)
    while (state := (await stream.api("STREAM.INFO"))["state"])["messages"] < expected:
        await asyncio.sleep(0.1)
    for config in consumers:
        config |= {"deliver_policy": "by_start_sequence", "opt_start_seq": state["last_seq"] + 1}
        body = {"stream_name": stream.name, "config": config}
        await stream.api("CONSUMER.DURABLE.CREATE", body, of=config["durable_name"])


async def in_view(henshin, count):
    """Returns once the last of the written cases shows as sent."""

    async def last_one():
        with suppress(Refused):
            return await henshin.trace(f"earlier{count - 1}@example.org")

    assert (await eventually(last_one, 3600)).state == "sent"
