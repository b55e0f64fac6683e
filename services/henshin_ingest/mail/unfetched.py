"""Opens a case for a mail that the server lists but will not give, so that a person looks at it."""

from henshin_contracts import Erased, Mail, Received
from henshin_contracts.identity import case_id
from henshin_ingest.reading.headers import Headers, Person
from henshin_runtime.bus.journal import Journal
from henshin_runtime.mailboxes.imap_fetch import Unfetched
from henshin_runtime.telemetry.tracing import event_envelope, span


async def report_unfetched(journal: Journal, unfetched: Unfetched, mailbox: str) -> None:
    """Opens a case for a mail that could not be fetched.

    The case has no reply address, since nobody has read what it would answer.
    """
    case, headers = case_id("unfetched", unfetched.key), Headers(unfetched.header)
    if await journal.read(Erased, case):
        return
    author = next(iter(headers.people("from")), Person())
    mail = Mail(
        from_address=author.address,
        from_name=author.name,
        subject=headers.subject or unfetched.place,
        text=unfetched.place,
        # An agent of the first release knows only the second flag.
        flags=("not_fetched", "no_reply_address"),
    )
    with span("receive mail", case=case):
        await journal.append(Received(**event_envelope(case), trigger=mail, mailbox=mailbox))
