"""Issues and checks the console's sign-in links, sessions and form tokens.

The key derives from the signing key and sessions lie on the bus, so any replica honours them.
"""

import hmac
import secrets
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from henshin_contracts.message import Message
from henshin_runtime.app.service import Service
from henshin_runtime.clock import utc_now
from henshin_runtime.errors import Refused
from henshin_runtime.signing.verdicts import Signer

LINK_LIFE = timedelta(minutes=15)
SESSION_LIFE = timedelta(days=30)

Purpose = Literal["link", "session"]


class Ticket(NamedTuple):
    approver: str
    nonce: str
    """Shared by a link and the session that it opens."""


class Session(Message):
    approver: str
    open: bool


class TokenSigner:
    def __init__(self, secret: bytes) -> None:
        self._key = hmac.digest(secret, b"henshin console", "sha256")

    def seal(self, purpose: Purpose, ticket: Ticket, until: datetime) -> str:
        body = f"{ticket.approver}.{ticket.nonce}.{int(until.timestamp())}"
        return f"{body}.{self._mac(purpose, body)}"

    def unseal(self, purpose: Purpose, token: str, now: datetime) -> Ticket | None:
        body, _, mac = token.rpartition(".")
        if not token.isascii() or not hmac.compare_digest(mac, self._mac(purpose, body)):
            return None
        approver, nonce, until = body.split(".")
        return Ticket(approver, nonce) if now.timestamp() < int(until) else None

    def form_token(self, ticket: Ticket) -> str:
        return self._mac("form", ticket.nonce)

    def _mac(self, purpose: str, body: str) -> str:
        return hmac.digest(self._key, f"{purpose} {body}".encode(), "sha256")[:16].hex()


class Access:
    def __init__(self, service: Service) -> None:
        self.signer = TokenSigner(Signer(service.settings.data).key.private_bytes_raw())
        self._playbooks = service.playbooks
        self._sessions = service.bus.bucket("sessions", Session)
        self._swept = ""

    def link_token(self, approver: str) -> str:
        known = self._playbooks.current.approvers
        if approver not in known:
            raise Refused(
                "unknown_approver",
                f"The playbook has no approver {approver} (it has: {', '.join(known) or 'none'}). "
                f"Add [approvers.{approver}] to playbook.toml and run `henshin setup`.",
            )
        return self.signer.seal("link", Ticket(approver, secrets.token_hex(12)), utc_now() + LINK_LIFE)

    async def invited(self, token: str) -> Ticket | None:
        """Whom an unused link is for. Looking does not use it up, since link previews look too."""
        ticket = self._listed("link", token)
        return ticket if ticket and await self._sessions.get(ticket.nonce) is None else None

    async def sign_in(self, token: str) -> str | None:
        """Uses up the link, and returns the session's cookie."""
        ticket = self._listed("link", token)
        if ticket and await self._sessions.swap(
            ticket.nonce, Session(approver=ticket.approver, open=True), 0
        ):
            return self.signer.seal("session", ticket, utc_now() + SESSION_LIFE)
        return None

    async def signed_in(self, cookie: str) -> Ticket | None:
        ticket = self._listed("session", cookie)
        session = await self._sessions.get(ticket.nonce) if ticket else None
        return ticket if session and session.open else None

    async def sign_out(self, ticket: Ticket) -> None:
        await self._sessions.put(ticket.nonce, Session(approver=ticket.approver, open=False))

    async def sign_out_removed(self) -> None:
        """Without this, adding a name again would revive its old sessions."""
        snapshot = self._playbooks.snapshot
        if snapshot.digest == self._swept:
            return
        sessions = [pair async for pair in self._sessions.items()]
        # Read after the sessions: another replica may have signed in someone who was just added.
        await self._playbooks.refresh()
        for nonce, session in sessions:
            if session.open and session.approver not in self._playbooks.current.approvers:
                await self.sign_out(Ticket(session.approver, nonce))
        self._swept = snapshot.digest

    def _listed(self, purpose: Purpose, token: str) -> Ticket | None:
        ticket = self.signer.unseal(purpose, token, utc_now())
        return ticket if ticket and ticket.approver in self._playbooks.current.approvers else None
