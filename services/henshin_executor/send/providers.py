"""What Gmail, Microsoft and Amazon allow an account to send, and how a server refuses an account."""

import re
from typing import NamedTuple

from henshin_runtime.errors import Misconfigured
from henshin_runtime.mailboxes.servers import Server

OPTIONS = ("provider", "per_minute", "per_day")


class Provider(NamedTuple):
    per_minute: int | None = None
    per_day: int | None = None
    connections: int = 8
    files_sent_mail: bool = False
    replaces_message_id: bool = False


_PROVIDERS = {
    "other": Provider(),
    "gmail": Provider(per_day=2000, files_sent_mail=True),
    "microsoft": Provider(30, 10_000, connections=3, files_sent_mail=True, replaces_message_id=True),
    "ses": Provider(replaces_message_id=True),
}
_HOSTS = {
    "gmail": r"smtp\.(gmail|googlemail)\.com",
    "microsoft": r"smtp\.office365\.com|smtp-mail\.outlook\.com",
    "ses": r"email-smtp(-fips)?\.[\w-]+\.amazonaws\.com",
}
_FREE_GMAIL_PER_DAY = 500

_QUOTA = re.compile(
    r"\b5\.(4\.5|1\.90|7\.23[23])\b|daily.{0,30}(limit|quota)|(send(ing)?|submission|relay|rate)\W?(limit|quota)"
    r"|\b5\.2\.0\b(?!.*(recipient|size|big|corrupt|content|denied))|mails? per (hour|day)",
    re.IGNORECASE,
)
_ACCOUNT = re.compile(
    r"\b5\.(1\.8|2\.252|7\.(60|50[123]|70[58]|750))\b|SendAsDenied"
    r"|STOREDRV.*Quota|sending (is )?(paused|suspended)",
    re.IGNORECASE,
)
_RECIPIENTS_OWN = re.compile(r"recipient's|receiv(e|ing)", re.IGNORECASE)


def provider_of(server: Server) -> Provider:
    """Tells a server's provider by its host, or by what the URL's options say."""
    by_host = next((name for name, host in _HOSTS.items() if re.fullmatch(host, server.host)), "other")
    name = server.options.get("provider", by_host).lower()
    if name not in _PROVIDERS:
        raise Misconfigured(f"{server.setting} is not valid: ?provider= is one of {', '.join(_PROVIDERS)}.")
    known = _PROVIDERS[name]
    if name == "gmail" and server.user.lower().endswith(("@gmail.com", "@googlemail.com")):
        known = known._replace(per_day=_FREE_GMAIL_PER_DAY)

    def limit(option: str, usual: int | None) -> int | None:
        written = server.options.get(option)
        if written is not None and not re.fullmatch(r"[1-9][0-9]{1,8}", written):
            raise Misconfigured(f"{server.setting} is not valid: ?{option}= is a number from 10 up.")
        return int(written) if written else usual

    return known._replace(
        per_minute=limit("per_minute", known.per_minute), per_day=limit("per_day", known.per_day)
    )


def account_fault(said: str, *, to_sender: bool) -> str | None:
    """The code for a 5xx that any other mail would get too. `to_sender` says that it answered MAIL."""
    if _QUOTA.search(said) and not _RECIPIENTS_OWN.search(said):
        return "smtp_quota"
    return "smtp_account" if _ACCOUNT.search(said) or (to_sender and not said.startswith("552")) else None
