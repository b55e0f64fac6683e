"""Finds the servers through which a mailbox's mail leaves: its own, or else the main one's."""

from functools import cache
from typing import NamedTuple

from henshin_contracts import Command, Manifest
from henshin_contracts.playbook import MAIN_MAILBOX
from henshin_executor.send.smtp import Smtp
from henshin_runtime.app.service import Service
from henshin_runtime.mailboxes import Folder, sent_folders
from henshin_runtime.mailboxes.server_settings import with_own_server
from henshin_runtime.stores.smtp_health import SmtpHealth


class Outlet(NamedTuple):
    mailbox: str
    account: str
    """The mailbox whose SMTP setting it uses. A provider's limits are an account's."""
    smtp: Smtp
    sent: Folder | None
    health: SmtpHealth
    """Its own, since a server can refuse one sender of an account."""


class Outlets:
    def __init__(self, service: Service) -> None:
        self._bus, self._playbooks, environment = service.bus, service.playbooks, service.environment
        self.accounts = dict.fromkeys((MAIN_MAILBOX, *with_own_server(environment, "SMTP")))
        self._smtp = {name: Smtp(environment, name) for name in self.accounts}
        self.sent_folders = sent_folders(environment)
        self.at = cache(self._at)

    def _at(self, mailbox: str) -> Outlet:
        account = mailbox if mailbox in self._smtp else MAIN_MAILBOX
        sent = self.sent_folders.get(mailbox) or self.sent_folders.get(MAIN_MAILBOX)
        return Outlet(mailbox, account, self._smtp[account], sent, SmtpHealth(self._bus, mailbox))

    def of(self, outcome: Command | Manifest) -> Outlet:
        """Finds the outlet by the approved From address. A send to several people is the main mailbox's."""
        sender = outcome.sender if isinstance(outcome, Command) else ""
        return self.at(self._playbooks.current.addresses.get(sender, MAIN_MAILBOX))

    def all(self) -> list[Outlet]:
        return [self.at(name) for name in self._playbooks.current.all_mailboxes]

    async def aclose(self) -> None:
        for smtp in self._smtp.values():
            await smtp.aclose()
        for folder in self.sent_folders.values():
            await folder.close()
