"""Reads a mail server's URL from a setting. No error repeats the URL, which may hold a password."""

import re
import ssl
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

from henshin_contracts.playbook import MAIN_MAILBOX
from henshin_runtime.errors import Misconfigured
from henshin_runtime.mailboxes.server_settings import mailbox_in
from henshin_runtime.settings import Environment, SettingsGroup

_PORTS = {
    "imaps": 993,
    "imap+starttls": 143,
    "imap": 143,
    "smtps": 465,
    "smtp+starttls": 587,
    "smtp": 25,
    "mailpit+http": 80,
    "mailpit+https": 443,
}
LOOPBACK = ("localhost", "127.0.0.1", "::1")


class _Trust(SettingsGroup):
    mail_ca_file: Path | None = None


@dataclass(frozen=True)
class Server:
    setting: str
    scheme: str
    host: str
    port: int
    user: str
    password: str = field(repr=False)
    path: str
    options: dict[str, str]
    ca_file: Path | None

    @property
    def address(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def place(self) -> tuple[str, int, str, str]:
        """The same for two settings that name one account's folder."""
        return self.host, self.port, self.user.lower(), self.path.lower().removesuffix("inbox")

    @property
    def tls_at_once(self) -> bool:
        return self.scheme in ("imaps", "smtps")

    @property
    def starttls(self) -> bool:
        return self.scheme.endswith("+starttls")

    @cached_property
    def tls(self) -> ssl.SSLContext:
        context = ssl.create_default_context()
        if self.ca_file:
            try:
                context.load_verify_locations(self.ca_file)
            except OSError:
                raise Misconfigured(
                    f"HENSHIN_MAIL_CA_FILE: {self.ca_file} is not a readable file of PEM certificates."
                ) from None
        return context

    def unreachable(self, error: BaseException) -> str:
        """Why a connection failed, and what to do."""
        cause: BaseException | None = error
        while cause and not isinstance(cause, ssl.SSLError):
            cause = cause.__cause__
        if isinstance(cause, ssl.SSLCertVerificationError):
            return (
                f"The certificate of {self.address} is not trusted ({cause.verify_message}). Check the host "
                f"in {self.setting}. For a private authority, set HENSHIN_MAIL_CA_FILE."
            )
        if cause and not isinstance(cause, ssl.SSLEOFError):
            return f"TLS with {self.address} failed. Check that scheme and port in {self.setting} match."
        return (
            f"{self.address} could not be reached ({type(error).__name__}). "
            f"Check that it runs, and the scheme, host and port in {self.setting}."
        )

    def login_refused(self, said: str) -> str:
        own = f" --mailbox {name}" if (name := mailbox_in(self.setting)) != MAIN_MAILBOX else ""
        advice = (
            f"Check the user and password in {self.setting}."
            if self.password or not self.user
            else f"Check the user in {self.setting}, and run `henshin mailbox-login{own}` again."
        )
        if re.search(r"5\.7\.139|SmtpClientAuthentication|security defaults", said, re.IGNORECASE):
            advice = (
                "Microsoft 365 allows no SMTP sign-in while the tenant's security defaults are on, or "
                "Authenticated SMTP is off for the mailbox. An administrator can change both."
            )
        return f"{self.address} refused the login ({self.quote(said)}). {advice}"

    def quote(self, said: str) -> str:
        """Masks the login in a server's words, which can echo what it was sent."""
        for private in filter(None, (self.password, self.user)):
            said = said.replace(private, "***")
        return " ".join(said.split())[:200]


def read_server(
    environment: Environment, setting: str, schemes: Collection[str], options: Collection[str] = ()
) -> Server:
    def invalid(problem: str) -> Misconfigured:
        return Misconfigured(f"{setting} is not valid: {problem}")

    shape = f"Write {' or '.join(f'{scheme}://' for scheme in schemes)}, then user:password@host:port."
    escapes = "In a password, write / as %2F, ? as %3F, # as %23, [ as %5B, ] as %5D and % as %25."
    text = environment.get(setting, "").strip()
    if not text:
        raise Misconfigured(f"{setting} is not set. {shape}")
    try:
        url = urlsplit(text)
        port = url.port
        (url.hostname or "").encode("idna")
    except ValueError:
        raise invalid(f"its host or port cannot be read. {shape} {escapes}") from None
    if url.scheme not in schemes or not url.hostname:
        raise invalid(f"it lacks a known scheme or a host. {shape}")
    # An unescaped delimiter in a password would make its first part the host, which errors show.
    if "#" in text or "@" in url.path + url.query:
        raise invalid(f"it has # in it, or @ after the host (write %40 in a folder's name). {escapes}")
    given = dict(parse_qsl(url.query, keep_blank_values=True))
    if not given.keys() <= set(options):
        raise invalid(f"it takes {'only ?' + '= and ?'.join(options) + '=' if options else 'no options'}.")
    if url.username and url.scheme in ("imap", "smtp") and url.hostname not in LOOPBACK:
        raise invalid(
            f"{url.scheme}:// would send the login unencrypted. "
            f"Write {url.scheme}s:// or {url.scheme}+starttls://."
        )
    return Server(
        setting=setting,
        scheme=url.scheme,
        host=url.hostname,
        port=port or _PORTS[url.scheme],
        user=unquote(url.username or ""),
        password=unquote(url.password or ""),
        path=unquote(url.path).strip("/"),
        options=given,
        ca_file=_Trust.read(environment).mail_ca_file,
    )
