"""Builds Block Kit. A customer's or a model's words go into `plain`, where nothing mentions or links."""

import re
from collections import Counter
from datetime import datetime
from typing import Any

from henshin_contracts import Playbook
from henshin_runtime.i18n import Translator

Block = dict[str, Any]

SECTION = 3000
# These could show an address or a figure in another order than it is sent in.
_REORDERING = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\u202a-\u202e\u2066-\u2069]")


def length(text: str) -> int:
    """In UTF-16 units, the stricter of the ways in which Slack may count."""
    return len(text.encode("utf-16-le")) // 2


def clip(text: str, limit: int) -> str:
    if length(text) <= limit:
        return text
    return text[:limit].encode("utf-16-le")[: 2 * limit - 2].decode("utf-16-le", "ignore") + "…"


def plain(text: str, limit: int = SECTION) -> Block:
    shown = _REORDERING.sub("\ufffd", clip(text, limit))
    return {"type": "plain_text", "text": shown if shown.strip() else "—", "emoji": False}


def markup(text: str) -> Block:
    """For our own words only."""
    return {"type": "mrkdwn", "text": text, "verbatim": True}


def escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def section(text: Block) -> Block:
    """Never folded behind "see more", since a person approves what they can read."""
    return {"type": "section", "text": text, "expand": True}


def context(*elements: Block) -> Block:
    return {"type": "context", "elements": list(elements)}


def button(
    action: str, text: str, value: str, *, style: str = "", question: str = "", back: str = ""
) -> Block:
    """With a `question`, Slack asks it first, and `back` is the word for declining."""
    made: Block = {"type": "button", "action_id": action, "text": plain(text, 75), "value": value}
    if style:
        made["style"] = style
    if question:
        made["confirm"] = {
            "title": plain(text),
            "text": plain(question),
            "confirm": plain(text),
            "deny": plain(back),
        }
    return made


def case_link(console_url: str, case: str, label: str = "") -> str:
    return f"<{escape(f'{console_url}/cases/{case}')}|{escape(label or case[:8])}>"


def moment(at: datetime, form: str = "{date_short_pretty} {time}") -> str:
    """Shown in each reader's own time zone. `{ago}` gives an age that stays current."""
    return f"<!date^{int(at.timestamp())}^{form}|{at:%Y-%m-%d %H:%M %Z}>"


def switch_notice(who: str, _: Translator, *, paused: bool) -> str:
    return _("Sending is paused by {who}.", who=who) if paused else _("{who} resumed sending.", who=who)


def channel_language(playbook: Playbook) -> str:
    """The one that most approvers in Slack read."""
    default = playbook.mailbox.languages[0]
    read = Counter(one.language or default for one in playbook.approvers.values() if one.slack)
    return max([default, *read], key=lambda language: read[language])
