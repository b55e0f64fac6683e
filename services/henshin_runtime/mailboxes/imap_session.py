"""One signed-in IMAP connection, on a thread of its own because IMAPClient blocks."""

import asyncio
import imaplib
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from imapclient import IMAPClient, SocketTimeout
from imapclient.exceptions import CapabilityError, LoginError

from henshin_runtime.errors import Refused
from henshin_runtime.mailboxes.oauth import Tokens
from henshin_runtime.mailboxes.servers import Server

T = TypeVar("T")


class Client(IMAPClient):  # type: ignore[misc]
    def _poll_socket(self, sock: socket.socket, timeout: float | None = None) -> Any:
        # News that came in one packet with the answer to IDLE is already buffered, where poll misses it.
        return super()._poll_socket(sock, timeout) or True


class Session:
    def __init__(self, server: Server, tokens: Tokens) -> None:
        self._server = server
        self._tokens = tokens
        self._client: Client | None = None
        self._signed_in = False
        self._thread = ThreadPoolExecutor(1, "imap")
        self._turn = asyncio.Lock()

    async def run(self, work: Callable[[Client], T]) -> T:
        """Runs `work` again on a new connection if a kept one fails. Raises only `Refused`."""
        async with self._turn:
            if self._signed_in:
                with suppress(Refused):
                    return await self._try(work)
            token = "" if self._server.password else await self._tokens.current()
            await self._try(lambda client: self._log_in(client, token))
            self._signed_in = True
            return await self._try(work)

    async def close(self) -> None:
        self._hang_up()
        self._thread.shutdown(wait=False)

    async def _try(self, work: Callable[[Client], T]) -> T:
        try:
            return await asyncio.wrap_future(self._thread.submit(lambda: work(self._connected())))
        except BaseException as error:
            self._hang_up()
            if isinstance(error, Exception) and not isinstance(error, Refused):
                raise self._explained(error) from None
            raise

    def _explained(self, error: Exception) -> Refused:
        server = self._server
        if isinstance(error, LoginError):
            self._tokens.forget()
            return Refused("mailbox_login", server.login_refused(str(error)))
        if "authenticated but not connected" in str(error).lower():
            reason = (
                f"{server.address} accepts the sign-in, but does not open the mailbox. In Microsoft 365, "
                "IMAP must be on for it, and the person who signed in needs full access to the user in "
                f"{server.setting}."
            )
            return Refused("mailbox_login", reason)
        if isinstance(error, OSError | imaplib.IMAP4.abort):
            return Refused("mailbox_down", server.unreachable(error))
        if isinstance(error, CapabilityError) or str(error).lower().startswith(
            ("select", "examine", "append")
        ):
            said = server.quote(str(error))
        else:
            # Other errors can quote a mail.
            said = type(error).__name__
        return Refused("mailbox_refused", f"{server.address} refused ({said}). Check {server.setting}.")

    def _connected(self) -> Client:
        if client := self._client:
            return client
        server = self._server
        self._client = Client(
            server.host,
            server.port,
            ssl=server.tls_at_once,
            ssl_context=server.tls if server.tls_at_once else None,
            timeout=SocketTimeout(connect=10, read=30),
        )
        self._client.normalise_times = False
        return self._client

    def _log_in(self, client: Client, token: str) -> None:
        server = self._server
        if server.starttls:
            client.starttls(server.tls)
        if token:
            answers = iter([f"user={server.user}\1auth=Bearer {token}\1\1".encode()])
            # A refusal comes as a second challenge, which must get an empty answer.
            client.sasl_login("XOAUTH2", lambda _: next(answers, b""))
        elif (server.user + server.password).isascii():
            client.login(server.user, server.password)
        else:
            client.plain_login(server.user, server.password)

    def _hang_up(self) -> None:
        self._signed_in = False
        if client := self._client:
            # This wakes the thread from a read. SSLSocket's own shutdown is not safe beside one.
            with suppress(OSError):
                socket.socket.shutdown(client.socket(), socket.SHUT_RDWR)
        with suppress(RuntimeError):
            self._thread.submit(self._discard)

    def _discard(self) -> None:
        client, self._client = self._client, None
        if client:
            with suppress(OSError):
                client.shutdown()
