"""Names each mailbox's settings, and finds those that the environment gives."""

import re
from typing import Literal

from henshin_contracts.playbook import MAIN_MAILBOX
from henshin_runtime.settings import Environment

Role = Literal["INBOX", "SENT", "SMTP"]

_SETTING = re.compile(r"HENSHIN_(?!SOURCE_)(?:([A-Z][A-Z0-9_]*)_)?(INBOX|SENT|SMTP)_URL")


def setting_name(role: Role, mailbox: str = MAIN_MAILBOX) -> str:
    return f"HENSHIN_{role}_URL" if mailbox == MAIN_MAILBOX else f"HENSHIN_{mailbox.upper()}_{role}_URL"


def mailbox_in(setting: str) -> str:
    named = _SETTING.fullmatch(setting)
    return named[1].lower() if named and named[1] else MAIN_MAILBOX


def with_own_server(environment: Environment, role: Role) -> list[str]:
    """The mailboxes whose setting for this role is given, the main one first. Others use the main one's."""
    found = (_SETTING.fullmatch(name) for name in sorted(environment, key=len) if environment[name])
    return list(dict.fromkeys(mailbox_in(one[0]) for one in found if one and one[2] == role))
