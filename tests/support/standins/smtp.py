"""An SMTP server on loopback that records what it accepts, and misbehaves where a test tells it to.

    async with SmtpServer() as server:
        server.script("rcpt", "451 4.7.1 Greylisted")   # the next RCPT only
        server.script("accepted", DROP)                 # keeps the next mail, and never says so
        server.fault = lambda step: DROP if random.random() < 0.1 else None   # after the script

Steps: `connect`, `ehlo`, `auth`, `mail`, `rcpt`, `data` (the command), `body` (after its first line),
`end` (all has arrived, nothing is kept yet), `accepted` (kept, not yet confirmed), `rset`.
A fault is a reply line, `DROP`, or `HANG`, which waits for `release()` and then goes on.
"""

import asyncio
import base64
import email
import email.policy
import re
from collections import Counter, defaultdict, deque
from contextlib import suppress
from typing import NamedTuple

DROP, HANG = "drop", "hang"
STEPS = ("connect", "ehlo", "auth", "mail", "rcpt", "data", "body", "end", "accepted", "rset")


class Accepted(NamedTuple):
    sender: str
    recipients: tuple[str, ...]
    raw: bytes

    @property
    def message(self):
        return email.message_from_bytes(self.raw, policy=email.policy.default)


class SmtpServer:
    """`tls` is a server's SSLContext: offered by STARTTLS, or from the first byte with `implicit`.

    `login` is a user and a password or bearer token; with it, mail needs authentication.
    `on_accept` gets each `Accepted`, as a provider that files sent mail would.
    """

    def __init__(self, *, tls=None, implicit=False, login=None, smtputf8=True, on_accept=None):
        self.tls, self.implicit, self.login, self.smtputf8 = tls, implicit, login, smtputf8
        self.on_accept = on_accept
        self.accepted = []
        self.seen = Counter()
        self.hanging = 0
        self.fault = lambda step: None
        self.port = 0
        self._script = defaultdict(deque)
        self._released = asyncio.Event()
        self._sessions = {}

    @property
    def url(self):
        scheme = "smtps" if self.implicit else "smtp+starttls" if self.tls else "smtp"
        return f"{scheme}://127.0.0.1:{self.port}"

    def script(self, step, *faults):
        """One fault for each of the next times that `step` is reached. None lets one pass."""
        assert step in STEPS
        self._script[step].extend(faults)

    def calm_down(self):
        """Forgets the faults that are still scripted."""
        self._script.clear()

    def release(self):
        self._released.set()
        self._released = asyncio.Event()

    def disconnect(self):
        """Cuts every open connection, as a server does with idle ones."""
        for task, writer in list(self._sessions.items()):
            writer.transport.abort()
            task.cancel()

    async def start(self):
        """After `stop`, listens on the same port again."""
        self._server = await asyncio.start_server(
            self._serve, "127.0.0.1", self.port, ssl=self.tls if self.implicit else None
        )
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def stop(self):
        self._server.close()
        self.disconnect()
        await asyncio.gather(*self._sessions, return_exceptions=True)

    __aenter__ = start

    async def __aexit__(self, *_):
        await self.stop()

    async def reach(self, step):
        """The reply that replaces the usual one, if any."""
        self.seen[step] += 1
        fault = self._script[step].popleft() if self._script[step] else self.fault(step)
        if fault == DROP:
            raise ConnectionAbortedError
        if fault != HANG:
            return fault
        self.hanging += 1
        try:
            await self._released.wait()
        finally:
            self.hanging -= 1
        return None

    async def _serve(self, reader, writer):
        task = asyncio.current_task()
        self._sessions[task] = writer
        try:
            with suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
                await _Session(self, reader, writer).run()
        finally:
            del self._sessions[task]
            writer.close()


class _Session:
    def __init__(self, server, reader, writer):
        self.server, self.reader, self.writer = server, reader, writer
        self.secure = server.implicit
        self.greeted = self.signed_in = self.utf8 = False
        self.sender, self.recipients = None, []

    def say(self, reply):
        self.writer.write(f"{reply}\r\n".encode())

    async def line(self):
        return await self.reader.readuntil(b"\r\n")

    async def run(self):
        reply = await self.server.reach("connect") or "220 stand-in ESMTP"
        self.say(reply)
        while not reply.startswith(("221", "421")):
            verb, _, rest = (await self.line()).decode().strip().partition(" ")
            verb = verb.lower()
            if verb == "starttls" and self.server.tls and not self.secure:
                self.say("220 Go ahead")
                await self.writer.start_tls(self.server.tls)
                self.secure, self.greeted = True, False
                continue
            if verb in ("ehlo", "auth", "mail", "rcpt", "data", "rset"):
                reply = await self.server.reach(verb) or await getattr(self, verb)(rest)
            else:
                reply = {"noop": "250 OK", "quit": "221 Bye"}.get(verb, "502 5.5.1 Not implemented")
            self.say(reply)

    async def ehlo(self, _):
        self.greeted, self.sender, self.recipients = True, None, []
        offers = ["stand-in", *(["SMTPUTF8"] if self.server.smtputf8 else [])]
        if self.server.tls and not self.secure:
            offers.append("STARTTLS")
        elif self.server.login:
            offers.append("AUTH PLAIN XOAUTH2")
        return "".join(f"250-{offer}\r\n" for offer in offers) + "250 8BITMIME"

    async def auth(self, rest):
        if not self.server.login or (self.server.tls and not self.secure):
            return "503 5.5.1 AUTH is not offered"
        mechanism, _, given = rest.partition(" ")
        user, secret = self.server.login
        wanted = {"PLAIN": f"\0{user}\0{secret}", "XOAUTH2": f"user={user}\1auth=Bearer {secret}\1\1"}
        self.signed_in = base64.b64decode(given).decode() == wanted.get(mechanism)
        if mechanism == "XOAUTH2" and not self.signed_in:
            self.say("334 " + base64.b64encode(b'{"status":"401"}').decode())
            await self.line()
        return "235 2.7.0 Accepted" if self.signed_in else "535 5.7.8 Username and Password not accepted"

    async def mail(self, rest):
        if not self.greeted or self.sender is not None:
            return "503 5.5.1 Bad sequence of commands"
        if self.server.login and not self.signed_in:
            return "530 5.7.0 Authentication required"
        self.utf8 = self.server.smtputf8 and "SMTPUTF8" in rest.upper().split()
        self.sender = self.address("FROM", rest)
        return "250 OK" if self.sender else "553 5.1.7 Bad sender address"

    async def rcpt(self, rest):
        if self.sender is None:
            return "503 5.5.1 MAIL first"
        if not (recipient := self.address("TO", rest)):
            return "553 5.1.3 Bad recipient address"
        self.recipients.append(recipient)
        return "250 OK"

    def address(self, word, rest):
        match = re.match(rf"{word}:<([^<>]+@[^<>\s]+)>", rest, re.IGNORECASE)
        return match[1] if match and (self.utf8 or match[1].isascii()) else None

    async def rset(self, _):
        self.sender, self.recipients = None, []
        return "250 OK"

    async def data(self, _):
        if not self.recipients:
            return "503 5.5.1 RCPT first"
        self.say("354 End with <CRLF>.<CRLF>")
        lines, refusal = [], None
        while (line := await self.line()) != b".\r\n":
            lines.append(line.removeprefix(b"."))
            if len(lines) == 1:
                refusal = await self.server.reach("body")
        mail = Accepted(self.sender, tuple(self.recipients), b"".join(lines))
        await self.rset("")
        if any(len(line) > 1000 or b"\n" in line[:-2] or b"\r" in line[:-2] for line in lines):
            return "550 5.6.0 A line is too long, or has a bare line break"
        if not self.utf8 and not mail.raw.partition(b"\r\n\r\n")[0].isascii():
            return "550 5.6.9 Non-ASCII headers need SMTPUTF8"
        if refusal := refusal or await self.server.reach("end"):
            return refusal
        self.server.accepted.append(mail)
        if self.server.on_accept:
            self.server.on_accept(mail)
        return await self.server.reach("accepted") or "250 2.0.0 Queued"
