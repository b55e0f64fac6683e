"""Checks that a request is from the team's application, by bearer secret or Standard Webhooks."""

import base64
import hashlib
import hmac
import re
from collections.abc import Mapping
from contextlib import suppress

from henshin_runtime.errors import Refused

SHORTEST_SECRET = 24
TOLERANCE_SECONDS = 300


def _same(given: bytes, wanted: bytes) -> bool:
    """Compares through a hash, so that the time taken does not tell the length either."""
    return hmac.compare_digest(hashlib.sha256(given).digest(), hashlib.sha256(wanted).digest())


class Credentials:
    """Checks a request's secret or signature.

    Header names are in lower case, and values are the wire's bytes read as Latin-1.
    """

    def __init__(self, secret: str) -> None:
        self._secret = secret.encode()
        self._keys = [self._secret]
        # Standard Webhooks libraries read a secret as base64, with or without its prefix.
        with suppress(ValueError):
            text = secret.removeprefix("whsec_").rstrip("=")
            if len(key := base64.b64decode(text + "=" * (-len(text) % 4), validate=True)) >= 12:
                self._keys.append(key)

    def check(self, headers: Mapping[str, str], body: bytes, now: float) -> str:
        """The event id that the credential vouches for, which may be empty. Raises `Refused`."""
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and _same(token.strip().encode("latin-1"), self._secret):
            return headers.get("idempotency-key") or headers.get("webhook-id", "")
        if "webhook-signature" not in headers:
            raise Refused(
                "unauthorized",
                "Send HENSHIN_WEBHOOK_SECRET as `Authorization: Bearer <secret>`, or sign the request.",
            )
        name, timestamp = headers.get("webhook-id", ""), headers.get("webhook-timestamp", "")
        if not name or not re.fullmatch(r"[0-9]{1,12}", timestamp):
            raise Refused("unauthorized", "A signature needs webhook-id, and webhook-timestamp in seconds.")
        if abs(now - int(timestamp)) > TOLERANCE_SECONDS:
            raise Refused("unauthorized", "webhook-timestamp is more than 5 minutes off. Check the clocks.")
        signed = f"{name}.{timestamp}.".encode("latin-1") + body
        wanted = [b"v1," + base64.b64encode(hmac.digest(key, signed, "sha256")) for key in self._keys]
        given = headers["webhook-signature"].encode("latin-1").split()
        if not any(hmac.compare_digest(one, right) for one in given for right in wanted):
            raise Refused("unauthorized", "webhook-signature does not match the request.")
        # No signature covers Idempotency-Key, so a copied request could get a new id through it.
        return name
