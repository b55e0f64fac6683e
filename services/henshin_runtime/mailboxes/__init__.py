"""Adapters for the places where mail arrives and where sent mail can be looked up."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import date
from typing import Protocol

from henshin_contracts.playbook import MAIN_MAILBOX
from henshin_runtime.bus.connection import Bus
from henshin_runtime.errors import Misconfigured
from henshin_runtime.mailboxes.imap import Imap
from henshin_runtime.mailboxes.mailpit import Mailpit
from henshin_runtime.mailboxes.oauth import Tokens
from henshin_runtime.mailboxes.server_settings import setting_name, with_own_server
from henshin_runtime.mailboxes.servers import Server, read_server
from henshin_runtime.settings import Environment, Settings

_SCHEMES = ("imaps", "imap+starttls", "imap", "mailpit+http", "mailpit+https")


class Folder(Protocol):
    """Where the server fails, a method raises `Refused` with the cause and what to do."""

    server: Server

    async def poll(self, bus: Bus, take: Callable[[bytes], Awaitable[object]]) -> None:
        """Hands each new mail to `take`, oldest first. The cursor moves only past mail that was taken."""

    def past_mail(self, since: date | None) -> AsyncIterator[bytes]:
        """Gives all that the folder holds, without a cursor. It may leave out what is older than `since`."""

    async def wait(self) -> None:
        """Returns when there may be new mail."""

    async def find(self, message_id: str, recipient: str = "") -> bytes | None:
        """The mail with exactly this Message-ID, or that had it before a provider replaced it."""

    async def own_mail(self, case: str, mail_id: str, recipient: str) -> list[bytes]:
        """The headers, at least, of what Henshin sent in a case or in a mail's thread. It may give more."""

    async def check(self) -> str:
        """Reaches the folder, changes nothing, and says what it is."""

    async def close(self) -> None: ...


def inbox_folder(environment: Environment, mailbox: str = MAIN_MAILBOX) -> Folder | None:
    """A mailbox's inbox, or None where it has none of its own."""
    return _folder(environment, setting_name("INBOX", mailbox), "since", default="INBOX")


def sent_folder(environment: Environment, mailbox: str = MAIN_MAILBOX) -> Folder | None:
    """A mailbox's Sent folder, or None where it has none of its own."""
    return _folder(environment, setting_name("SENT", mailbox), "copy", default="")


def inbox_folders(environment: Environment) -> dict[str, Folder]:
    found = {name: inbox_folder(environment, name) for name in with_own_server(environment, "INBOX")}
    return {name: folder for name, folder in found.items() if folder}


def sent_folders(environment: Environment) -> dict[str, Folder]:
    found = {name: sent_folder(environment, name) for name in with_own_server(environment, "SENT")}
    return {name: folder for name, folder in found.items() if folder}


def _folder(environment: Environment, setting: str, option: str, *, default: str) -> Folder | None:
    if not environment.get(setting):
        return None
    server = read_server(environment, setting, _SCHEMES, [option])
    if server.scheme.startswith("mailpit"):
        if server.options:
            raise Misconfigured(f"{setting} is not valid: ?{option}= is for IMAP only.")
        return Mailpit(server)
    if server.options.get("copy", "yes") not in ("yes", "no"):
        raise Misconfigured(f"{setting} is not valid: write ?copy=yes or ?copy=no.")
    return Imap(server, Tokens(Settings.read(environment).data, setting), folder=server.path or default)


@asynccontextmanager
async def closing_folders(*folders: Folder | None) -> AsyncIterator[None]:
    async with AsyncExitStack() as stack:
        for folder in filter(None, folders):
            stack.push_async_callback(folder.close)
        yield
