"""Tells a person's click from a mail gateway's, and adds the case to a link's target."""

import re
from collections.abc import Mapping
from datetime import timedelta
from urllib.parse import urlencode, urlsplit

TOO_SOON = timedelta(seconds=10)
_PROGRAM = re.compile(
    r"bot\b|crawl|spider|scan|preview|headless|proofpoint|mimecast|barracuda", re.IGNORECASE
)


def scanner_sign(method: str, headers: Mapping[str, str], since_sent: timedelta | None) -> str | None:
    """Why this may not be the recipient. A scanner that behaves like a browser shows no sign."""
    agent = headers.get("user-agent", "")
    if method == "HEAD":
        return "it asked for the headers only"
    if "prefetch" in headers.get("sec-purpose", "") + headers.get("purpose", ""):
        return "it was a prefetch"
    if not agent.startswith("Mozilla/") or _PROGRAM.search(agent):
        return "it did not come from a person's browser"
    if since_sent is None:
        return "the mail was not yet known to be sent"
    if since_sent < TOO_SOON:
        return f"it came within {TOO_SOON.seconds} seconds of the send"
    return None


def with_case(target: str, case: str) -> str:
    """Adds the case to a link's query, so that the application can report the effect against it."""
    parts = urlsplit(target)
    return parts._replace(
        query="&".join(filter(None, (parts.query, urlencode({"henshin_case": case}))))
    ).geturl()
