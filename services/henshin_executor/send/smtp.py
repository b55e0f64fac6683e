"""The SMTP adapter. It takes the dialogue step by step, because only a loss during DATA is a doubt."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime

import aiosmtplib
from aiosmtplib import SMTP, SMTPResponseException
from opentelemetry.trace import SpanKind

from henshin_contracts import Command
from henshin_contracts.playbook import MAIN_MAILBOX
from henshin_executor.send.attempts import AttemptResult
from henshin_executor.send.mime import on_the_wire
from henshin_executor.send.providers import OPTIONS, account_fault, provider_of
from henshin_runtime.clock import timings, utc_now
from henshin_runtime.errors import Refused
from henshin_runtime.i18n import stored_reason
from henshin_runtime.mailboxes.oauth import Tokens
from henshin_runtime.mailboxes.server_settings import setting_name
from henshin_runtime.mailboxes.servers import read_server
from henshin_runtime.settings import Environment, Settings
from henshin_runtime.telemetry.tracing import span

_NOT_SIGNED_IN = 530
_KEEP_SECONDS = 60
# A backlog must not try a wrong password once for each mail, which gets an account locked.
LOGIN_PAUSE = 10


def _seconds_until(moment: datetime) -> float:
    return (moment - utc_now()).total_seconds()


def _account_reason(fault: str, said: str) -> str:
    if fault == "smtp_quota":
        return stored_reason("The provider's sending limit is reached: {answer}", answer=said)
    return stored_reason("The mail server does not let this mailbox send: {answer}", answer=said)


class Smtp:
    def __init__(self, environment: Environment, mailbox: str = MAIN_MAILBOX) -> None:
        schemes = ("smtps", "smtp+starttls", "smtp")
        self._server = read_server(environment, setting_name("SMTP", mailbox), schemes, OPTIONS)
        self._tokens = Tokens(Settings.read(environment).data, self._server.setting)
        self.provider = provider_of(self._server)
        self._slots = asyncio.Semaphore(self.provider.connections)
        self._last_turn = 0.0
        self._kept: list[tuple[SMTP, float]] = []
        self._login_refused = ("", 0.0)

    async def aclose(self) -> None:
        while self._kept:
            self._kept.pop()[0].close()

    async def check(self, sender: str) -> str:
        """Signs in and names the sender, if one is known, but no recipient. Raises `Refused`."""
        try:
            async with asyncio.timeout(20):
                client = await self._connect()
                if sender:
                    await self._mail(client, sender, not on_the_wire(sender).isascii())
                client.close()
        except Exception as error:
            ending = self._not_sent(error)
            advice = (
                f" Check that the account in {self._server.setting} may send as {sender or 'the mailbox'}."
            )
            raise Refused(
                ending.code,
                ending.reason + (advice if ending.code in ("smtp_refused", "smtp_account") else ""),
            ) from None
        return f"{self._server.address} is ready for mail{f' from {sender}' if sender else ''}."

    async def send(
        self,
        command: Command,
        mime: bytes,
        last_look: Callable[[], Awaitable[AttemptResult | None]],
        last_moment: datetime,
        deadline: datetime,
    ) -> AttemptResult:
        """Sends one mail, and returns how that ended.

        Never raises. DATA starts only before `last_moment`, and only if `last_look` finds nothing.
        """
        with span("smtp send", {"server.address": self._server.host}, kind=SpanKind.CLIENT):
            try:
                async with asyncio.timeout(_seconds_until(last_moment)):
                    await self._take_turn()
            except TimeoutError:
                return AttemptResult("deferred", "smtp_busy", "The mail server is slow with earlier mail.")
            client, kept = None, False
            try:
                async with asyncio.timeout(_seconds_until(last_moment)):
                    client = await self._begin(command.sender, utf8=not mime.isascii())
                    await self._name_recipients(client, command)
                    try:
                        if held := await last_look():
                            return held
                    except Exception:
                        return AttemptResult(
                            "deferred", "interrupted", "The bus did not answer before the send."
                        )
                # A frozen process can wake here before its timer does.
                if _seconds_until(last_moment) <= 0:
                    raise TimeoutError
                if not client.is_connected:
                    raise ConnectionResetError
                ending = await self._data(client, mime, deadline)
                if kept := ending.result == "sent":
                    self._kept.append((client, time.monotonic() + _KEEP_SECONDS))
                return ending
            except Exception as error:
                return self._not_sent(error)
            finally:
                self._slots.release()
                if client and not kept:
                    client.close()

    async def _take_turn(self) -> None:
        """Waits for a free connection.

        Gives up on a server that hangs, since each mail that waits here holds a worker.
        """
        while True:
            patience = self._last_turn + timings().smtp_stale - time.monotonic()
            if self._slots.locked() and patience <= 0:
                raise TimeoutError
            with suppress(TimeoutError):
                async with asyncio.timeout(patience if self._slots.locked() else None):
                    await self._slots.acquire()
                self._last_turn = time.monotonic()
                return

    async def _name_recipients(self, client: SMTP, command: Command) -> None:
        await client.rcpt(on_the_wire(command.to), encoding="utf-8")
        for cc in command.cc:
            try:
                await client.rcpt(on_the_wire(cc), encoding="utf-8")
            except SMTPResponseException as error:
                if self._not_sent(error).result != "failed":
                    raise
                said = self._server.quote(f"{error.code} {error.message}")
                reason = stored_reason("The mail server refused {cc} on Cc: {answer}", cc=cc, answer=said)
                raise Refused("smtp_refused", reason) from None

    async def _data(self, client: SMTP, mime: bytes, deadline: datetime) -> AttemptResult:
        try:
            async with asyncio.timeout(_seconds_until(deadline)):
                await client.data(mime, timeout=None)
        except Exception as error:
            if isinstance(error, aiosmtplib.SMTPDataError) and 400 <= error.code < 600:
                return self._not_sent(error)
            return AttemptResult("unknown", "unconfirmed", "The mail server did not confirm the mail.")
        return AttemptResult("sent", reason="Sent.")

    async def _begin(self, sender: str, *, utf8: bool) -> SMTP:
        """A connection on which MAIL has been accepted, which also proves that a kept one is alive."""
        while self._kept and self._kept[0][1] < time.monotonic():
            self._kept.pop(0)[0].close()
        if self._kept:
            client = self._kept.pop()[0]
            try:
                if client.is_connected:
                    async with asyncio.timeout(timings().smtp_stale):
                        return await self._mail(client, sender, utf8)
            except (aiosmtplib.SMTPException, OSError):
                # Sessions also end by age or by their count of mails. A new one gets the true answer.
                pass
        return await self._mail(await self._connect(), sender, utf8)

    async def _mail(self, client: SMTP, sender: str, utf8: bool) -> SMTP:
        try:
            if utf8 and not client.supports_extension("smtputf8"):
                reason = "An address has letters outside ASCII, and the mail server lacks SMTPUTF8."
                raise Refused("smtp_refused", reason)
            await client.mail(on_the_wire(sender), options=["SMTPUTF8"] if utf8 else [], encoding="utf-8")
        except BaseException:
            client.close()
            raise
        return client

    async def _connect(self) -> SMTP:
        server = self._server
        reason, until = self._login_refused
        if time.monotonic() < until:
            raise Refused("smtp_login", reason)
        client = SMTP(
            hostname=server.host,
            port=server.port,
            use_tls=server.tls_at_once,
            start_tls=server.starttls,
            tls_context=server.tls if server.tls_at_once or server.starttls else None,
        )
        try:
            await client.connect()
            try:
                await client.ehlo()
            except aiosmtplib.SMTPHeloError as error:
                if error.code not in (500, 502):
                    raise
                await client.helo()
            if server.user:
                await self._log_in(client)
        except BaseException:
            client.close()
            raise
        return client

    async def _log_in(self, client: SMTP) -> None:
        server = self._server
        if not client.supports_extension("auth"):
            reason = f"{server.address} offers no login. Use TLS in {server.setting}, or leave the user out."
            raise Refused("smtp_login", reason)
        try:
            if server.password:
                await client.login(server.user, server.password)
            else:
                await client.auth_xoauth2(server.user, await self._tokens.current())
        except aiosmtplib.SMTPException as error:
            if isinstance(error, OSError):
                raise
            self._tokens.forget()
            said = f"{error.code} {error.message}" if isinstance(error, SMTPResponseException) else str(error)
            self._login_refused = (server.login_refused(said), time.monotonic() + LOGIN_PAUSE)
            raise Refused("smtp_login", self._login_refused[0]) from None

    def _not_sent(self, error: Exception) -> AttemptResult:
        """Turns an error before DATA into a result.

        A fault of ours that someone can repair defers the mail. Only a no to the mail itself fails it.
        """
        server = self._server
        if isinstance(error, Refused):
            if error.code == "smtp_refused":
                return AttemptResult("failed", error.code, error.reason)
            return AttemptResult("deferred", "smtp_login", error.reason)
        if isinstance(error, SMTPResponseException) and 400 <= error.code < 600:
            said = f"{error.code} {error.message}"
            if error.code == _NOT_SIGNED_IN:
                return AttemptResult("deferred", "smtp_login", server.login_refused(said))
            to_sender = isinstance(error, aiosmtplib.SMTPSenderRefused)
            if error.code >= 500 and (fault := account_fault(said, to_sender=to_sender)):
                return AttemptResult("deferred", fault, _account_reason(fault, server.quote(said)))
            if error.code >= 500:
                return AttemptResult(
                    "failed", "smtp_refused", f"The mail server refused it: {server.quote(said)}"
                )
            reason = f"The mail server asked us to try later: {server.quote(said)}"
            return AttemptResult("deferred", "smtp_busy", reason)
        if isinstance(error, ValueError) and not isinstance(error, OSError):
            return AttemptResult("failed", "smtp_refused", "An address is not one that SMTP can carry.")
        if "STARTTLS" in str(error):
            reason = f"{server.address} does not offer STARTTLS. Check the port in {server.setting}."
            return AttemptResult("deferred", "smtp_unreachable", reason)
        return AttemptResult("deferred", "smtp_unreachable", server.unreachable(error))
