"""Sends a mailbox one mail from itself, since some servers refuse a sender only after DATA."""

import asyncio
import secrets
from datetime import timedelta

from henshin_contracts import Command, Window
from henshin_contracts.identity import message_id
from henshin_contracts.playbook import Mailbox
from henshin_executor.send.mime import compose
from henshin_executor.send.smtp import Smtp
from henshin_runtime.clock import utc_now
from henshin_runtime.errors import Refused
from henshin_runtime.mailboxes import Folder

_TEXT = "`henshin doctor --send-test` sent this mail. You can delete it."
_TIMEOUT = timedelta(seconds=45)


async def _nothing_holds() -> None:
    return None


async def send_test_mail(mailbox: Mailbox, smtp: Smtp, inbox: Folder | None) -> str:
    """Sends the mail and waits for it in the inbox. Raises `Refused`.

    Henshin takes it for automatic mail of its own, and never answers it.
    """
    now, key = utc_now(), f"{secrets.token_hex(10)}.{secrets.token_hex(8)}"
    command = Command(
        action="test",
        template="test",
        language="en",
        sender=mailbox.address,
        sender_name=mailbox.name,
        to=mailbox.address,
        subject="Henshin test mail",
        text=_TEXT,
        html=_TEXT,
        message_id=message_id(key, mailbox.address),
        automatic=True,
        window=Window(not_before=now, not_after=now + _TIMEOUT),
        idempotency_key=key,
        trace_id=secrets.token_hex(16),
    )
    try:
        ending = await smtp.send(
            command, compose(command, (), now), _nothing_holds, now + _TIMEOUT / 2, now + _TIMEOUT
        )
    finally:
        await smtp.aclose()
    if ending.result != "sent":
        raise Refused(ending.code, ending.reason)
    if inbox is None:
        return f"The server took a test mail for {mailbox.address}. With no inbox set, look for it yourself."
    try:
        while not await inbox.find(command.message_id, mailbox.address):
            if utc_now() > now + _TIMEOUT:
                reason = (
                    f"The server took a test mail, but it has not reached {mailbox.address}. Look in Spam."
                )
                raise Refused("not_arrived", reason)
            await asyncio.sleep(1)
    finally:
        await inbox.close()
    return f"A test mail from {mailbox.address} to itself has arrived."
