from datetime import timedelta

import pytest

from henshin_contracts.requests import AddNote, Assign, ShowConversation, Snooze
from henshin_runtime.bus.requests import ask, replies
from henshin_runtime.errors import Refused
from tests.support.harness import mail

FIRST = "<first@example.org>"


def first(text="What are your opening hours?", **headers):
    return mail(text, "Hours", Message_ID=FIRST, **headers)


def again(text="Any news?", **headers):
    return mail(text, "Re: Hours", In_Reply_To=FIRST, References=FIRST, **headers)


async def entries(henshin, case):
    return [entry async for entry in replies(henshin.bus, ShowConversation(case=case))]


async def test_owner_and_notes_stay_with_the_conversation_and_reach_no_customer(henshin, outbox):
    await henshin.start()
    one = await henshin.waiting(first())
    await ask(henshin.bus, Assign(case=one.id[:8], owner="Demo", user="ann"))
    noted = await ask(henshin.bus, AddNote(case=one.id, text="@demo, a regular: kim@demo.org", user="ann"))
    assert noted.mentions == ("demo",)
    with pytest.raises(Refused, match="The playbook has: demo"):
        await ask(henshin.bus, Assign(case=one.id, owner="nobody", user="ann"))
    with pytest.raises(Refused, match="in the future"):
        await ask(henshin.bus, Snooze(case=one.id, until="2001-01-01", user="ann"))
    snoozed = await ask(henshin.bus, Snooze(case=one.id, until="3h", user="ann"))
    assert abs(snoozed.until - snoozed.at - timedelta(hours=3)) < timedelta(minutes=1)

    two = await henshin.sent(again("And what are your opening hours on Saturday?"))
    assert (two.conversation, two.owner, two.mailbox) == (one.conversation, "demo", "main")
    ran = await henshin.cli("conversation", one.id, "--json")
    assert [(row["kind"], row["by"], row["case"]) for row in ran.rows] == [
        ("mail", "alex@example.org", one.id),
        ("assigned", "cli:ann", one.id),
        ("note", "cli:ann", one.id),
        ("snoozed", "cli:ann", one.id),
        ("mail", "alex@example.org", two.id),
        ("reply", "cli:test", two.id),
    ]
    assert "regular" not in outbox.messages()[0].as_string()
    assert "regular" not in str((await henshin.trace(two.id)).decision)
