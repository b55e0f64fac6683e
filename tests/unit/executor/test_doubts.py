import asyncio
from datetime import timedelta
from types import SimpleNamespace

import pytest

from henshin_executor.send.doubts import Doubts
from henshin_runtime.clock import utc_now
from henshin_runtime.errors import Later


class SentFolder:
    def __init__(self, *, silent):
        self.silent, self.searches = silent, 0

    async def find(self, message_id, to):
        self.searches += 1
        if self.silent:
            await asyncio.Event().wait()
        return b"mail"


@pytest.fixture
def doubts():
    return Doubts(None, SimpleNamespace(of=lambda command: command))


def command_in(*, silent):
    return SimpleNamespace(sent=SentFolder(silent=silent), message_id="", to="")


async def find_again(doubts, command, age=60):
    with doubts.repeated_search(command, since=utc_now() - timedelta(seconds=age)):
        return await doubts.find(command)


async def test_a_silent_sent_mailbox_is_spared_repeated_searches_for_a_while(doubts, use_timings):
    use_timings(claim=1)
    silent = command_in(silent=True)
    assert await find_again(doubts, silent) is None
    with pytest.raises(Later):
        await find_again(doubts, silent)
    assert silent.sent.searches == 1
    assert await find_again(doubts, command_in(silent=False)) == b"mail"

    silent.sent.silent = False
    assert (await doubts.reconcile(silent, "")).result == "sent"
    await asyncio.sleep(1)
    assert await find_again(doubts, silent) == b"mail"


async def test_a_search_that_was_just_made_is_repeated_later_and_in_the_background(doubts):
    command = command_in(silent=False)
    with pytest.raises(Later) as later:
        await find_again(doubts, command, age=0)
    assert (command.sent.searches, later.value.background) == (0, True)
