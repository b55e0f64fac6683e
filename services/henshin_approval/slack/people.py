"""Names approvers in Slack."""

from henshin_approval import labels
from henshin_contracts import Playbook
from henshin_runtime.i18n import Translator
from henshin_runtime.slack.blocks import channel_language, escape


def person(name: str, playbook: Playbook, *, mention: bool = False) -> str:
    """Markup for an approver's name or an event's `by`, with where they acted."""
    where, _, key = name.rpartition(":")
    approver = playbook.approvers.get(key) if where in ("", "slack", "console") else None
    if approver is None:
        return escape(labels.person(name, Translator(channel_language(playbook)), playbook)[:120])
    if mention and approver.slack:
        return f"<@{escape(member_id(approver.slack))}>"
    return escape((approver.name or key)[:120]) + (f" ({where.title()})" if where else "")


def member_id(written: str) -> str:
    return written.strip().lstrip("@").upper()
