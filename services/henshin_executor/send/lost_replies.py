"""After a restore, finds the replies that went out since the backup, which the journal does not know."""

from datetime import UTC, datetime, timedelta
from email.parser import BytesHeaderParser
from email.utils import parsedate_to_datetime
from typing import NamedTuple

from henshin_contracts import Case, Claimed, Mail, Member, Observed, Received
from henshin_contracts.identity import case_of_message_id
from henshin_executor.send.doubts import in_time
from henshin_executor.send.outlets import Outlets
from henshin_runtime.bus.connection import Bus
from henshin_runtime.bus.moves import after_moves
from henshin_runtime.errors import Refused
from henshin_runtime.i18n import stored_reason
from henshin_runtime.mailboxes.own_id import own_message_id
from henshin_runtime.stores.send_controls import RESTORE, Restores
from henshin_runtime.telemetry.tracing import event_envelope

MAYBE_ANSWERED = "maybe_answered"
# A webhook call has no date. Its sender may repeat it for this long.
_REDELIVERY = timedelta(days=3)


class Finding(NamedTuple):
    reply: str = ""
    """The Message-ID of a reply that has gone out."""
    doubt: str = ""
    """Why nobody can tell, for a case that may be older than the restore."""


def our_answer(header: bytes, case: str, mail_id: str) -> str:
    """The mail's Message-ID, if it is our reply in this case, or to a later mail that covered this one.

    Only the case id is compared: the rest of a Message-ID comes from the trace, and a mail that arrives
    again has another. A direct reply in another case answered other content under a reused id.
    """
    headers = BytesHeaderParser().parsebytes(header)
    message_id = own_message_id(header)
    answered = case_of_message_id(message_id)
    earlier = set(str(headers["References"]).split()) - {str(headers["In-Reply-To"]).strip()}
    return message_id if answered == case or (answered and mail_id in earlier) else ""


def written_at(raw: bytes) -> datetime | None:
    try:
        at = parsedate_to_datetime(str(BytesHeaderParser().parsebytes(raw)["Date"]))
    except (ValueError, OverflowError):
        return None
    return at if at.tzinfo else at.replace(tzinfo=UTC)


class LostReplies:
    def __init__(self, bus: Bus, outlets: Outlets) -> None:
        self._journal, self._files, self._outlets = bus.journal, bus.files, outlets
        self.has_mailbox = bool(outlets.sent_folders)
        self.restored_at = Restores(bus).latest

    async def search(self, case: str, restored_at: datetime) -> Finding:
        received = await self._journal.require(Received, case)
        # A follow-up is meant to come after a reply to its mail.
        mail = received.trigger if isinstance(received.trigger, Mail) and not received.follow_up else Mail()
        sent = self._outlets.at((await after_moves(self._journal, received)).mailbox).sent
        if sent is None:
            cause = stored_reason("No sent mailbox is set in HENSHIN_SENT_URL.")
        else:
            try:
                headers = await in_time(sent.own_mail(case, mail.message_id, mail.reply_to))
                return Finding(max((our_answer(one, case, mail.message_id) for one in headers), default=""))
            except Refused as refused:
                cause = refused.reason
        if not await self._may_be_older(received, restored_at):
            return Finding()
        reason = stored_reason(
            "It may have been answered before the restore, and the sent mailbox cannot be read. {reason}",
            reason=cause,
        )
        return Finding(doubt=reason)

    async def withdraw_if_answered(self, case: Case, restored_at: datetime) -> str:
        """For a case whose sending has not begun. Returns the doubt, if there is one."""
        if case.state in ("sent", "closed", "ignored") or case.withdrawal or case.all(Claimed):
            return ""
        finding = await self.search(case.id, restored_at)
        if finding.reply:
            answered = Observed(**event_envelope(case.id), effect="answered", detail={"by": RESTORE})
            await self._journal.append(answered)
        return finding.doubt

    async def _may_be_older(self, received: Received, restored_at: datetime) -> bool:
        trigger = received.trigger
        if received.at < restored_at:
            return True
        if isinstance(trigger, Member):
            return await self._may_be_older(
                await self._journal.require(Received, trigger.parent), restored_at
            )
        if received.follow_up:
            return False
        if not isinstance(trigger, Mail):
            return received.at < restored_at + _REDELIVERY
        at = written_at(await self._files.get(received.case, trigger.original)) if trigger.original else None
        return at is None or at < restored_at
