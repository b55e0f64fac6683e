"""Applies the playbook's rules to a mail as it comes: only ingest sees its headers."""

import re

from henshin_contracts import Mail, Playbook
from henshin_contracts.events import RuleMatch
from henshin_contracts.playbook import Rule
from henshin_ingest.mail.addressed import DELIVERY_HEADERS
from henshin_ingest.reading.colleagues import is_listed
from henshin_ingest.reading.decoding import header_text
from henshin_ingest.reading.headers import Headers
from henshin_runtime.playbook.rules import about_envelope, applies


def _envelope_matches(rule: Rule, mail: Mail, headers: Headers) -> bool:
    sender = mail.from_address
    recipients = (person.address for person in headers.people("to", "cc", *DELIVERY_HEADERS))
    return (
        (not rule.senders or sender in rule.senders)
        and (not rule.domains or any(f"@{sender}".endswith((f"@{one}", f".{one}")) for one in rule.domains))
        and (not rule.recipients or any(is_listed(address, rule.recipients) for address in recipients))
        and all(
            any(re.search(pattern, header_text(value), re.IGNORECASE) for value in headers.all(name.lower()))
            for name, pattern in rule.headers.items()
        )
    )


def match_rules(
    playbook: Playbook, mail: Mail, headers: Headers, attached: str = ""
) -> tuple[RuleMatch | None, str | None]:
    """What to record with the mail, and the rule, if any, that shows this automatic mail to a person."""
    rules = {name: rule for name, rule in playbook.rules.items() if mail.kind == "human" or rule.automatic}
    names = tuple(
        name
        for name, rule in rules.items()
        if about_envelope(rule) and _envelope_matches(rule, mail, headers)
    )
    text = "\n".join(
        (mail.subject, mail.text, attached, *(attachment.name for attachment in mail.attachments))
    )
    # Whether a person is asked is the decision-agent's business, so other rules need no search here.
    matching = {
        name: rule
        for name, rule in rules.items()
        if (rule.owner or rule.tags or rule.priority or mail.kind != "human")
        and applies(rule, name in names, text)
    }
    found = RuleMatch(
        names=names,
        owner=next((rule.owner for rule in matching.values() if rule.owner), ""),
        tags=tuple(dict.fromkeys(tag for rule in matching.values() for tag in rule.tags)),
        priority=next((rule.priority for rule in matching.values() if rule.priority), None),
    )
    shown_by = None if mail.kind == "human" else next(iter(matching), None)
    return None if found == RuleMatch() else found, shown_by
