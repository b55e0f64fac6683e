"""Follows each inbox and Sent folder for as long as ingest runs."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from henshin_contracts import Unreadable
from henshin_contracts.playbook import MAIN_MAILBOX
from henshin_ingest.mail.addressed import only_user
from henshin_ingest.mail.intake import Intake
from henshin_ingest.mail.unfetched import report_unfetched
from henshin_runtime.app.jobs import Job
from henshin_runtime.app.service import Service
from henshin_runtime.bus.jetstream import BusError
from henshin_runtime.errors import Misconfigured, Refused
from henshin_runtime.mailboxes import Folder, inbox_folders, sent_folders
from henshin_runtime.mailboxes.imap import Imap
from henshin_runtime.stores.inbox_health import note_inbox
from henshin_runtime.telemetry.logs import log

_LONGEST_PAUSE = 60
_HEAD_START = 30


class MailboxPoller:
    """Polls the inboxes and Sent folders.

    Each folder is followed by a job of its own, so one server's outage holds up no other.
    """

    def __init__(self, service: Service, intake: Intake) -> None:
        self._bus, self._playbooks, self._intake = service.bus, service.playbooks, intake
        self._inboxes = inbox_folders(service.environment)
        # Only IMAP shows what colleagues have sent.
        self._sent = {
            name: one for name, one in sent_folders(service.environment).items() if isinstance(one, Imap)
        }
        self._sent_was_read = {name: asyncio.Event() for name in self._sent}
        for name, sent in self._sent.items():
            inbox = self._inboxes.get(name) or self._inboxes.get(MAIN_MAILBOX)
            sent.since = inbox.since if isinstance(inbox, Imap) else None

    @property
    def folders(self) -> list[Folder]:
        return [*self._inboxes.values(), *self._sent.values()]

    @property
    def jobs(self) -> list[Job]:
        inboxes = (partial(self._follow_inbox, name) for name in {MAIN_MAILBOX, *self._inboxes})
        return [*inboxes, *(partial(self._follow_sent, name) for name in self._sent)]

    async def _follow_inbox(self, name: str) -> None:
        inbox, report = self._inboxes.get(name), partial(note_inbox, self._bus, mailbox=name)
        users = [
            key for key, one in self._inboxes.items() if inbox and one.server.place == inbox.server.place
        ]
        if inbox is None or name != users[0]:
            return await report("")
        sent_was_read = self._sent_was_read.get(name) or self._sent_was_read.get(MAIN_MAILBOX)

        def owner() -> str:
            return only_user(self._playbooks.current, users, self._inboxes)

        async def take(raw: bytes) -> None:
            accepted = await self._intake.mail(raw, owner())
            if self._sent and accepted.kind == "human":
                with suppress(Unreadable):
                    await self._intake.colleagues.arrived(accepted.case)

        async def poll() -> None:
            if self._playbooks.current.all_mailboxes.keys().isdisjoint(users):
                raise Misconfigured(
                    f"{inbox.server.setting} is set, but the playbook has no [mailboxes.{name}]."
                )
            await inbox.poll(self._bus, take)

        if isinstance(inbox, Imap):
            inbox.on_unfetched = lambda one: report_unfetched(self._bus.journal, one, owner() or name)
        if sent_was_read:
            # Otherwise policy could answer a backlog that colleagues have dealt with.
            with suppress(TimeoutError):
                async with asyncio.timeout(_HEAD_START):
                    await sent_was_read.wait()
        return await _follow(inbox, poll, report)

    async def _follow_sent(self, name: str) -> None:
        async def take(header: bytes) -> None:
            with suppress(Unreadable):
                await self._intake.colleagues.sent(header, name)

        async def tried(_: str) -> None:
            self._sent_was_read[name].set()

        await _follow(
            self._sent[name], partial(self._sent[name].poll, self._bus, take, headers_only=True), tried
        )


async def _follow(
    folder: Folder, poll: Callable[[], Awaitable[None]], report: Callable[[str], Awaitable[None]]
) -> None:
    """Polls one folder again and again, and pauses after a failure.

    `report` gets each trouble, and an empty one after a good read.
    """
    pause, quiet_until, clock = 1, 0.0, asyncio.get_running_loop().time
    while True:
        try:
            await poll()
            # Now and then, because another replica may have reported a trouble and then gone away.
            if clock() >= quiet_until:
                await report("")
                quiet_until = clock() + _LONGEST_PAUSE
            await folder.wait()
            pause = 1
            continue
        except BusError:
            raise
        except Refused as refused:
            trouble = refused.reason
            log.warning("A mail folder cannot be read: %s", trouble)
        except Exception as error:
            trouble = f"A mail could not be taken in ({type(error).__name__}). See the log of ingest."
            log.exception("A mail could not be taken in")
        await report(trouble)
        await asyncio.sleep(pause)
        pause, quiet_until = min(pause * 2, _LONGEST_PAUSE), 0.0
