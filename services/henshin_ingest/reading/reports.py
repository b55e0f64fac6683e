"""Reads a bounce or a complaint: about which mail, for whom, and whether the address is dead."""

import email
import logging
import re
from contextlib import suppress
from typing import NamedTuple

from henshin_contracts.identity import case_of_message_id
from henshin_ingest.reading.headers import Headers, safe_address

_MOST_RECIPIENTS = 100
_MOST_READ = 100_000
_ADDRESS = re.compile(r"(?<![\w.+=-])[\w.+=-]{1,64}@[\w-]+(?:\.[\w-]+)+", re.A)
_RETURNED_MAIL = re.compile(
    r"(?im)^(?:received|return-path|dkim-signature|message-id):"
    r"|^[-=| ]{2,20}(?:original|returned|below this line|this is a copy|the header of|unsent message)"
)
_FIELD = re.compile(
    r"(?im)^((?:final|original)-recipient|action|status|diagnostic-code) ?:(.*(?:\n[ \t].*)*)"
)
_STATUS = re.compile(r"(?<![\d.])[45]\.\d\.\d{1,3}(?!\.?\d)")
_REPLY_CODE = re.compile(r"(?<![\w.-])([45])[0257]\d(?=[ :,-])")
_DELAY = re.compile(
    r"warning message only|has been delayed|delayed mail|\(delay\)|will (?:be retried|retry"
    r"|keep trying|continue)"
    r"|still (?:being retried|undelivered)|not yet been delivered|delivery (?:is )?delayed|遅延|再送を試み",
    re.I,
)
_FULL = re.compile(
    r"(?:box|folder|disk) (?:is )?full|quota|out of storage|insufficient (?:\w+ )?st|\b[45]\.2\.2\b"
    r"|一杯|いっぱい|容量",
    re.I,
)
_NO_SUCH_ADDRESS = re.compile(
    r"(?:user|recipient|address|mailbox|host|domain)(?: name)? (?:is |was )?(?:unknown|not (?:found"
    r"|recognized))"
    r"|(?:unknown|no such|invalid|unrouteable) (?:user|recipient|address|mailbox|domain)|user_?unknown"
    r"|(?:account|address|user|mailbox|domain)[^.\n]{0,40}(?:does ?n[o']t exist|(?:is|been) disabled)"
    r"|doesn't have an? \S+ account|no mailbox here|RecipientNotFound|RecipNotFound|宛先不明"
    r"|アドレスが見つかりません",
    re.I,
)
_ABOUT_US = re.compile(r"sender (?:address|domain|verif)|spam|block ?list|black ?list|blocked", re.I)
_DEAD_STATUSES = {"5.1.1", "5.1.2", "5.1.3", "5.1.6", "5.1.10"}
_QUOTED_ID = re.compile(r"(?im)^[> \t]{0,8}(?:original-)?message-id:\s{0,20}(<[!-;=?-~]{1,500}>)")
# Where the provider has replaced our Message-ID.
_KEPT_ID = re.compile(
    r"(?im)^[> \t]{0,8}x-(?:henshin|microsoft-original)-message-id:\s{0,20}(<[!-;=?-~]{1,500}>)"
)
_COMPLAINANT = re.compile(r"(?im)^(?:original-rcpt-to|removal-recipient):(.*)")

# Its log lines and tracebacks can quote the mail.
logging.getLogger("flufl.bounce").disabled = True


class Failure(NamedTuple):
    addresses: tuple[str, ...]
    """One recipient, as finally tried and as first addressed. Empty where the report names nobody."""
    status: str = ""
    permanent: bool | None = None
    delayed: bool = False
    dead: bool = False


class Report(NamedTuple):
    about: tuple[str, ...]
    """The Message-IDs of the mail that it may be about."""
    failures: tuple[Failure, ...]

    @property
    def recipients(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(one for failure in self.failures for one in failure.addresses))

    @property
    def permanent(self) -> bool | None:
        verdicts = [failure.permanent for failure in self.failures if failure.permanent is not None]
        return any(verdicts) if verdicts else None


def complaint(headers: Headers, fields: str, returned: str) -> Report:
    named = " ".join((*_COMPLAINANT.findall(fields[:_MOST_READ]), headers["x-hmxmroriginalrecipient"]))
    return Report(_about(headers, f"{fields}\n{returned}"), (Failure(_addresses(named)),))


def bounce(headers: Headers, text: str, fields: str, returned: str, raw: bytes) -> Report:
    """Reads a bounce.

    `fields` is the delivery-status part and `returned` the attached original. Either may be empty.
    """
    text = text[:_MOST_READ]
    # The returned mail's own words must not be taken for the server's.
    notice = _RETURNED_MAIL.split(text, maxsplit=1)[0]
    failures = _declared(fields[:_MOST_READ] or text, notice)
    if failures is None:
        named = _addresses(headers["x-failed-recipients"]) or _named(notice, headers, raw)
        verdict = _judge((), f"{headers.subject}\n{notice}")
        # Prose about several recipients does not say reliably which reason is whose.
        dead = verdict.dead and len(named) == 1
        failures = [verdict._replace(addresses=(one,), dead=dead) for one in named] or [verdict]
    return Report(_about(headers, f"{returned}\n{text}\n{fields}"), tuple(failures[:_MOST_RECIPIENTS]))


def _about(headers: Headers, quoted: str) -> tuple[str, ...]:
    """The Message-ID that a report is about.

    Never the returned mail's References: those name earlier mail, which did arrive.
    """
    ids = _QUOTED_ID.findall(quoted)[:1]
    if not any(map(case_of_message_id, ids)):
        ids = _KEPT_ID.findall(quoted)[:1] or ids
    return tuple(ids or headers.message_ids("in-reply-to")[:1] or headers.message_ids("references")[-1:])


def _addresses(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(safe_address, _ADDRESS.findall(text)))))[:_MOST_RECIPIENTS]


def _declared(text: str, notice: str) -> list[Failure] | None:
    """The failures in the fields of RFC 3464, where there are any. Deliveries that worked are left out."""
    blocks: list[dict[str, str]] = [{}]
    for paragraph in text.split("\n\n"):
        blocks.append({})
        for name, value in _FIELD.findall(paragraph):
            if name.lower() in blocks[-1]:
                blocks.append({})
            blocks[-1][name.lower()] = value.strip()
    blocks = [block for block in blocks if block.keys() & {"final-recipient", "original-recipient"}]
    failures = []
    for block in blocks[:_MOST_RECIPIENTS]:
        action = block.get("action", "").lower()
        if action.startswith(("deliver", "relayed", "expanded")):
            continue
        named = _addresses(f"{block.get('final-recipient', '')} {block.get('original-recipient', '')}")[:2]
        said = block.get("diagnostic-code") or (notice if len(blocks) == 1 else "")
        failures.append(_judge(named, f"{block.get('status', '')} {said}", action))
    return failures if blocks else None


def _judge(addresses: tuple[str, ...], said: str, action: str = "") -> Failure:
    statuses = _STATUS.findall(said)
    status = next((one for one in statuses if not one.endswith(".0.0")), next(iter(statuses), ""))
    code = _REPLY_CODE.search(said)
    grade = statuses[0][0] if statuses else code[1] if code else ""
    delayed = action.startswith("delay") or (not action and grade != "5" and bool(_DELAY.search(said)))
    permanent = not delayed and grade != "4"
    # 5.7 is a policy, and 5.1.7 and 5.1.8 are about the sender.
    about_us = status.startswith(("5.7.", "5.1.7", "5.1.8")) or _ABOUT_US.search(said)
    unknown = status in _DEAD_STATUSES or (_NO_SUCH_ADDRESS.search(said) and not about_us)
    return Failure(
        addresses, status, permanent, delayed, bool(permanent and unknown and not _FULL.search(said))
    )


def _detected(raw: bytes) -> tuple[str, ...]:
    from flufl.bounce import all_failures

    # Its patterns are slow on long lines.
    start = b"\n".join(line[:300] for line in raw[:_MOST_READ].splitlines())
    # Its detectors raise on mail that they half recognise.
    with suppress(Exception):
        temporary, permanent = all_failures(email.message_from_bytes(start))
        return _addresses(b" ".join(sorted(temporary | permanent)).decode(errors="replace"))
    return ()


def _named(notice: str, headers: Headers, raw: bytes) -> tuple[str, ...]:
    """The recipients of a notice in prose. The detectors also pick up addresses from the returned mail."""
    ends = {person.address for person in headers.people("from", "to", "reply-to")}
    prose = re.sub(r"(?im)^\W{0,8}(?:mail )?from\b.*", "", notice)
    mentioned, detected = _addresses(prose), _detected(raw)
    strangers = tuple(one for one in mentioned if one not in ends and not one.startswith("postmaster@"))
    return tuple(one for one in detected if one in mentioned) or strangers[:1] or detected
