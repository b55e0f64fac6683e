"""OAuth2 for IMAP and SMTP: one sign-in by a person, then tokens that renew themselves.

The grant is a file and not on the bus, so that only ingest and the executor need to be able to read it.
"""

import asyncio
import base64
import hashlib
import os
import re
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx
from pydantic import Field, ValidationError

from henshin_contracts.message import Message
from henshin_contracts.playbook import MAIN_MAILBOX
from henshin_runtime.clock import timings, unix_time
from henshin_runtime.errors import Misconfigured, Refused
from henshin_runtime.mailboxes.server_settings import mailbox_in
from henshin_runtime.telemetry.logs import log

# Nothing listens there. The person copies the address from the browser, which may be on another machine.
_REDIRECT = "http://localhost:8399"


def grant_file(data: Path, mailbox: str = MAIN_MAILBOX) -> Path:
    return data / "keys/mailbox" / ("oauth.json" if mailbox == MAIN_MAILBOX else f"oauth-{mailbox}.json")


class Provider(NamedTuple):
    authorize_url: str
    token_url: str
    parameters: dict[str, str]


PROVIDERS = {
    "google": Provider(
        "https://accounts.google.com/o/oauth2/v2/auth",
        "https://oauth2.googleapis.com/token",
        {"scope": "https://mail.google.com/", "access_type": "offline", "prompt": "consent"},
    ),
    "microsoft": Provider(
        "https://login.microsoftonline.com/{tenant}/oauth2/v2.0/authorize",
        "https://login.microsoftonline.com/{tenant}/oauth2/v2.0/token",
        {
            "scope": "offline_access https://outlook.office.com/IMAP.AccessAsUser.All "
            "https://outlook.office.com/SMTP.Send",
            "prompt": "select_account",
        },
    ),
}


class Grant(Message):
    token_url: str
    client_id: str
    client_secret: str = Field(default="", repr=False)
    refresh_token: str = Field(default="", repr=False)

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        # Readable by its owner alone, and never seen half written.
        descriptor, temporary = tempfile.mkstemp(dir=path.parent)
        with os.fdopen(descriptor, "w") as file:
            file.write(self.model_dump_json())
        # `sudo henshin doctor` must not take the file away from the services.
        with suppress(OSError):
            os.chown(temporary, path.stat().st_uid, -1)
        Path(temporary).replace(path)

    async def exchange(self, **form: str) -> dict[str, Any]:
        form |= {"client_id": self.client_id}
        if self.client_secret:
            form["client_secret"] = self.client_secret
        host = urlsplit(self.token_url).hostname
        try:
            async with httpx.AsyncClient(timeout=15) as http:
                response = await http.post(self.token_url, data=form)
            if response.status_code not in (400, 401):
                response.raise_for_status()
            answer = dict(response.json())
        except (httpx.HTTPError, ValueError, TypeError) as error:
            reason = f"The sign-in service at {host} did not answer ({type(error).__name__})."
            raise Refused("oauth_unreachable", reason) from None
        if not answer.get("access_token"):
            raise Refused(
                "oauth_refused",
                f"{host} gave no token ({str(answer.get('error'))[:60]}). "
                "Check the client id and secret, and run `henshin mailbox-login` again.",
            )
        return answer


class Authorization:
    """The authorization code flow, with PKCE."""

    def __init__(self, provider: Provider, tenant: str, client_id: str, client_secret: str) -> None:
        token_url = provider.token_url.format(tenant=tenant)
        self._grant = Grant(token_url=token_url, client_id=client_id, client_secret=client_secret)
        self._state, self._verifier = secrets.token_urlsafe(16), secrets.token_urlsafe(48)
        challenge = base64.urlsafe_b64encode(hashlib.sha256(self._verifier.encode()).digest())
        query = {
            "client_id": client_id,
            "response_type": "code",
            "redirect_uri": _REDIRECT,
            "state": self._state,
            "code_challenge": challenge.decode().rstrip("="),
            "code_challenge_method": "S256",
        }
        self.url = f"{provider.authorize_url.format(tenant=tenant)}?{urlencode(query | provider.parameters)}"

    async def finish(self, redirected_to: str) -> Grant:
        answer = dict(parse_qsl(redirected_to.strip().partition("?")[2].partition("#")[0]))
        if "error" in answer:
            said = answer.get("error_description", answer["error"])
            if answer["error"] == "consent_required" or re.search("AADSTS(65001|9009[45])", said):
                said += " An administrator must grant the app consent for your organization."
            raise Refused("oauth_refused", f"The sign-in was refused: {said}")
        if answer.get("state") != self._state or "code" not in answer:
            raise Refused(
                "oauth_refused",
                f"That is not the address that this sign-in ended at. It begins with {_REDIRECT}. "
                "Run the command again.",
            )
        tokens = await self._grant.exchange(
            grant_type="authorization_code",
            code=answer["code"],
            redirect_uri=_REDIRECT,
            code_verifier=self._verifier,
        )
        if not tokens.get("refresh_token"):
            raise Refused("oauth_refused", "No refresh token was granted. Allow the app offline access.")
        return self._grant.model_copy(update={"refresh_token": tokens["refresh_token"]})


class Tokens:
    def __init__(self, data: Path, setting: str) -> None:
        self._data = data
        self._setting = setting
        self._token = ""
        self._good_until = 0.0
        self._renewing = asyncio.Lock()

    @property
    def _file(self) -> Path:
        """The mailbox's own sign-in, or else the main one's, which also opens a shared mailbox."""
        own, main = grant_file(self._data, mailbox_in(self._setting)), grant_file(self._data)
        return own if own.exists() or not main.exists() else main

    async def current(self) -> str:
        async with self._renewing:
            if unix_time() >= self._good_until:
                await self._renew()
            return self._token

    def forget(self) -> None:
        """Drops a token that a server has refused."""
        self._good_until = 0.0

    async def _renew(self) -> None:
        grant = self._read()
        answer = await grant.exchange(grant_type="refresh_token", refresh_token=grant.refresh_token)
        self._token = answer["access_token"]
        self._good_until = unix_time() + float(answer.get("expires_in", 0)) - timings().token_margin
        renewed = answer.get("refresh_token")
        # A sign-in that a person made meanwhile is not overwritten.
        if renewed and renewed != grant.refresh_token and self._read() == grant:
            try:
                grant.model_copy(update={"refresh_token": renewed}).save(self._file)
            except OSError:
                log.warning("%s cannot be written, so the mailbox sign-in will expire", self._file)

    def _read(self) -> Grant:
        """Reads the grant each time, so that a new sign-in needs no restart."""
        try:
            return Grant.model_validate_json(self._file.read_bytes())
        except (OSError, ValidationError):
            raise Misconfigured(
                f"{self._setting} has no password, and there is no readable sign-in at {self._file}. "
                "Add the password, or run `henshin mailbox-login`."
            ) from None
