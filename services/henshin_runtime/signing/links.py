"""Signs and verifies the links in mail. The executor makes them, and ingest follows them.

A link holds all that following it needs, so it works with the bus down and after its case is erased.
The same arguments always give the same link, which lets an approved digest cover it.
"""

import base64
import hmac
import json
import secrets
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from henshin_contracts.identity import address_key
from henshin_runtime.errors import Misconfigured
from henshin_runtime.settings import Settings
from henshin_runtime.signing.secret_files import write_secret

ACTION_PATH = "/l"
UNSUBSCRIBE_PATH = "/u"

_FOLDER = "keys/links"
_CURRENT = "secret"
_SHORTEST_SECRET = 32


class ActionLink(NamedTuple):
    case: str
    target: str
    expires: datetime


class UnsubscribeLink(NamedTuple):
    case: str
    address_key: str


def create_link_secret(data: Path) -> None:
    path = data / _FOLDER / _CURRENT
    if not path.exists():
        write_secret(path, secrets.token_hex(32).encode())


def _encoded(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def _signature(secret: bytes, path: str, payload: str) -> str:
    """Covers the path, so that one kind of link cannot pass for the other."""
    # In hex, because a mail client that finds links in plain text drops a closing hyphen.
    return hmac.digest(secret, f"{path}/{payload}".encode(), "sha256")[:16].hex()


class Links:
    def __init__(self, settings: Settings) -> None:
        self._base = settings.public_url
        folder = settings.data / _FOLDER
        try:
            # The folder's other files are retired secrets: links in old mail still work.
            paths = [folder / _CURRENT, *sorted(folder.glob(f"{_CURRENT}?*"))]
            self._secrets = [path.read_bytes().strip() for path in paths]
        except OSError:
            self._secrets = [b""]
        if min(map(len, self._secrets)) < _SHORTEST_SECRET:
            raise Misconfigured(
                f"There is no usable secret in {folder} to sign links with. Run `henshin setup`, or copy "
                "that folder from where it ran."
            )

    def action(self, case: str, target: str, expires: datetime) -> str:
        """A link that records the click and leads to `target`."""
        return self._link(ACTION_PATH, case, target, str(int(expires.timestamp())))

    def unsubscribe(self, case: str, address: str) -> str:
        """A link that unsubscribes the address. It never expires."""
        return self._link(UNSUBSCRIBE_PATH, case, address_key(address))

    def read_action(self, token: str) -> ActionLink | None:
        """Reads a link, which may have expired. None unless we signed it."""
        parts = self._read(ACTION_PATH, token)
        return ActionLink(parts[0], parts[1], datetime.fromtimestamp(int(parts[2]), UTC)) if parts else None

    def read_unsubscribe(self, token: str) -> UnsubscribeLink | None:
        parts = self._read(UNSUBSCRIBE_PATH, token)
        return UnsubscribeLink(*parts) if parts else None

    def _link(self, path: str, *parts: str) -> str:
        payload = _encoded(json.dumps(parts, separators=(",", ":"), ensure_ascii=False).encode())
        return f"{self._base}{path}/{payload}.{_signature(self._secrets[0], path, payload)}"

    def _read(self, path: str, token: str) -> list[str]:
        payload, _, given = token.partition(".")
        wanted = (_signature(secret, path, payload) for secret in self._secrets)
        if not (token.isascii() and any(hmac.compare_digest(given, one) for one in wanted)):
            return []
        parts: list[str] = json.loads(base64.urlsafe_b64decode(f"{payload}=="))
        return parts
