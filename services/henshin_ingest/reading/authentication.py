"""Reads what our receiver found out about a mail's sender. Anyone can write the header that says so."""

import re
from collections.abc import Iterator

from henshin_ingest.reading.headers import Headers

# For each method, the property that names the domain which it proves.
_PROVES = {"dmarc": r"header\.from", "dkim": r"header\.[di]", "spf": r"smtp\.mailfrom"}
_MICROSOFT = "microsoft"


def _results(headers: Headers) -> Iterator[tuple[str, list[str]]]:
    """Each header's receiver and checks, topmost first. Microsoft 365 does not name itself."""
    for value in headers.all("authentication-results"):
        first, *checks = re.sub(r'\([^()]*\)|"[^"]*"', "", value).lower().split(";")
        yield (_MICROSOFT, [first, *checks]) if "=" in first else (next(iter(first.split()), "?"), checks)


def failed_authentication(headers: Headers, authserv_id: str) -> bool:
    """Whether our receiver found the sender forged or doubtful.

    A pass clears no failure, so forging Microsoft's nameless header only flags one's own mail.
    """
    for receiver, checks in _results(headers):
        results = {"=".join(re.findall(r"\w+", check)[:2]) for check in checks}
        passed = results & {"dmarc=pass", "dkim=pass", "spf=pass"}
        doubted = results & {"spf=fail", "spf=softfail", "dkim=fail"} and not passed
        if receiver in (authserv_id.lower(), _MICROSOFT) and (
            doubted or results & {"dmarc=fail", "compauth=fail"}
        ):
            return True
    return False


def authenticated_domains(headers: Headers, authserv_id: str) -> set[str]:
    """The domains that our receiver proved.

    Only the topmost header of our receiver counts: the sender may have written those below it.
    """
    # Exchange removes this header from mail that comes from outside, and checks no other for its own users.
    if authserv_id.lower() == _MICROSOFT and headers.all("x-ms-exchange-organization-authas") == ["Internal"]:
        return {person.address.rpartition("@")[2] for person in headers.people("from")}
    checks = next((checks for receiver, checks in _results(headers) if receiver == authserv_id.lower()), [])
    if any(re.match(r"\s*(dmarc|compauth)\s*=\s*fail", check) for check in checks):
        return set()
    passes = (
        re.match(rf"\s*{method}\s*=\s*pass\b.*?\s{name}=(\S+)", check)
        for check in checks
        for method, name in _PROVES.items()
    )
    return {found[1].rpartition("@")[2] for found in passes if found}
