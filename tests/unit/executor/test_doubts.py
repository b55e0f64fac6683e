import asyncio
from datetime import timedelta
from types import SimpleNamespace

from henshin_executor.send.doubts import Doubts, next_look
from henshin_runtime.clock import utc_now
from tests.support.harness import eventually

EARLIER = utc_now() - timedelta(minutes=1)


class SentFolder:
    def __init__(self, *, silent):
        self.silent, self.searches = silent, 0

    async def find(self, message_id, to):
        self.searches += 1
        if self.silent:
            await asyncio.Event().wait()
        return b"mail"


async def test_a_silent_sent_mailbox_is_spared_repeated_searches_for_a_while(use_timings):
    use_timings(claim=1)
    doubts = Doubts(None, SimpleNamespace(of=lambda command: command))
    silent, healthy = (SimpleNamespace(sent=SentFolder(silent=one), message_id="", to="") for one in (1, 0))
    assert [await doubts.find_again(silent, EARLIER) for _ in range(3)] == [None] * 3
    assert silent.sent.searches == 1
    assert await doubts.find_again(healthy, EARLIER) == b"mail"

    silent.sent.silent = False
    assert (await doubts.reconcile(silent, "")).result == "sent"
    assert await eventually(lambda: doubts.find_again(silent, EARLIER)) == b"mail"


async def test_a_search_that_was_just_made_is_repeated_later_and_in_the_background():
    doubts = Doubts(None, SimpleNamespace(of=lambda command: command))
    command = SimpleNamespace(sent=SentFolder(silent=False), message_id="", to="")
    assert await doubts.find_again(command, utc_now()) is None
    assert command.sent.searches == 0
    assert next_look(utc_now()).background
