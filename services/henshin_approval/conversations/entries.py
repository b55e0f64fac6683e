"""Lists what was said and done in a conversation, in order.

| `kind` | `text` |
|---|---|
| `mail`, `automatic` | The sender's new text. `subject` and `attachments` are set. |
| `reply` | What went out. `by` is who approved it, or `mail:<address>` for a colleague's own client. |
| `reaction`, `recall` | The emoji; the subject of the mail that the sender wants back |
| `note` | The note |
| `assigned` | The new owner, or nothing |
| `tagged`, `untagged`, `priority` | The tags, or the priority |
| `snoozed`, `bring_back` | The time in ISO 8601, or nothing where it was ended |
| `reminder` | `snooze`, `unanswered` or `expiring` |
| `merged`, `shown` | Nothing; the reason |
| `proposal` | The reply that waits for a verdict. It comes last. |
"""

from collections.abc import Iterator
from datetime import datetime
from functools import partial
from itertools import groupby

from henshin_approval.conversations.rows import cases_in
from henshin_contracts import (
    Assigned,
    Attachment,
    Case,
    Command,
    Event,
    Mail,
    Merged,
    Moved,
    Noted,
    Objected,
    Received,
    Reminded,
    Replied,
    Resolved,
    Settled,
    Shown,
    Snoozed,
    Tagged,
)
from henshin_contracts.requests import ConversationEntry
from henshin_contracts.triggers import Notice
from henshin_runtime.views.answers import answered_by
from henshin_runtime.views.view import View


def entries(view: View, conversation: str) -> list[ConversationEntry]:
    """Lists the conversation's entries, oldest first, and the open proposal last."""
    return entries_of(cases_in(view, conversation))


def entries_of(cases: list[Case]) -> list[ConversationEntry]:
    found = [entry for case in cases for entry in _entries(case)]
    found.sort(key=lambda entry: (entry.kind == "proposal", entry.at))
    # One move is recorded in each of the cases.
    runs = groupby(found, key=lambda entry: entry.text if entry.kind == "moved" else id(entry))
    return [next(run) for _, run in runs]


def _entries(case: Case) -> Iterator[ConversationEntry]:
    for event in case.events:
        yield from event_entries(event)
    prepared, command = case.open_round, case.command
    if command and case.state == "sent":
        ending = next(one for one in reversed(case.events) if isinstance(one, Settled | Resolved))
        yield _of_command("reply", ending.at, answered_by(case), case, command)
    elif command and prepared and not case.withdrawal:
        yield _of_command("proposal", prepared.at, prepared.author, case, command)


def _of_command(kind: str, at: datetime, by: str, case: Case, command: Command) -> ConversationEntry:
    return ConversationEntry(
        kind=kind,
        at=at,
        by=by,
        text=command.own_text,
        case=case.id,
        subject=command.subject,
        attachments=command.attachments,
    )


def event_entries(event: Event) -> Iterator[ConversationEntry]:
    entry = partial(ConversationEntry, case=event.case, at=event.at, by=getattr(event, "by", "system"))
    match event:
        case Received(trigger=Mail(notice=Notice() as notice) as mail):
            yield entry(kind=notice.kind, at=event.arrival, by=mail.from_address, text=notice.text)
        case Received(trigger=Mail() as mail, follow_up=None):
            yield entry(
                kind="mail" if mail.kind == "human" else "automatic",
                at=event.arrival,
                by=mail.from_address,
                text=mail.text,
                subject=mail.subject,
                attachments=mail.attachments,
            )
        case Replied():
            files = tuple(Attachment(name=name) for name in event.attachments)
            yield entry(
                kind="reply", at=event.sent_at, text=event.text, subject=event.subject, attachments=files
            )
        case Noted():
            yield entry(kind="note", text=event.text)
        case Assigned():
            yield entry(kind="assigned", text=event.owner)
        case Tagged():
            changes = {"tagged": event.added, "untagged": event.removed, "priority": (event.priority or "",)}
            yield from (
                entry(kind=kind, text=", ".join(words)) for kind, words in changes.items() if any(words)
            )
        case Snoozed():
            until = event.until.isoformat(timespec="seconds") if event.until else ""
            yield entry(kind="bring_back" if event.if_unanswered else "snoozed", text=until)
        case Reminded():
            yield entry(kind="reminder", text=event.cause)
        case Merged():
            yield entry(kind="merged", text="")
        case Moved():
            yield entry(kind="moved", text=event.mailbox)
        case Objected():
            yield entry(kind="objected", text=event.note)
        case Shown():
            yield entry(kind="shown", text=event.reason)
