import asyncio
from types import SimpleNamespace

import pytest

from henshin_runtime.bus.jetstream import call


async def test_a_stop_that_coincides_with_the_bus_answer_is_not_lost():
    answer = asyncio.get_running_loop().create_future()
    # As nats-py waits for a reply.
    client = SimpleNamespace(request=lambda *_, timeout, **__: asyncio.wait_for(answer, timeout))
    task = asyncio.create_task(call(client, "subject"))
    await asyncio.sleep(0)
    answer.set_result(SimpleNamespace(data=b"{}"))
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
