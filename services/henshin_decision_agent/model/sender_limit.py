"""Limits how many of one sender's mails a model reads in a day, so that a flood cannot use up the budget."""

from zoneinfo import ZoneInfo

from henshin_contracts import Mail
from henshin_contracts.identity import address_key
from henshin_contracts.message import Message
from henshin_runtime.addresses import without_tag
from henshin_runtime.app.service import Service
from henshin_runtime.clock import utc_now
from henshin_runtime.i18n import stored_reason


class Read(Message):
    mails: tuple[str, ...] = ()
    """The start of each one's digest, so that a mail which is delivered again counts once."""


def sender_key(mail: Mail) -> str:
    """The key under which a sender is counted.

    It is by the reply address, since a web form writes for all its users. A `+tag` makes no new sender.
    """
    return address_key(without_tag(mail.reply_to))


class SenderLimit:
    def __init__(self, service: Service) -> None:
        self._playbooks = service.playbooks
        self._read = service.bus.bucket("counters", Read)

    async def refusal(self, mail: Mail) -> str | None:
        """Counts the mail, or says why no model may read it. What a person pastes to try has no original."""
        if not mail.original:
            return None
        playbook, name = self._playbooks.current, mail.original[:12]
        limit = playbook.budgets.mails_per_sender
        key = f"sender.{utc_now().astimezone(ZoneInfo(playbook.mailbox.timezone)).date()}.{sender_key(mail)}"

        def counted(read: Read | None) -> Read | None:
            mails = read.mails if read else ()
            return read if name in mails else Read(mails=(*mails, name)) if len(mails) < limit else None

        # Most senders write once, and that takes one call.
        if await self._read.swap(key, Read(mails=(name,)), 0) or await self._read.change(key, counted):
            return None
        return stored_reason(
            "A model has already read {n} mails from this sender today (budgets.mails_per_sender), "
            "so it did not read this one.",
            n=limit,
        )
