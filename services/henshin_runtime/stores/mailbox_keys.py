"""Gives each mailbox its own key in a bucket. The main one keeps the keys of the first release."""

from henshin_contracts.playbook import MAIN_MAILBOX


def key_for(key: str, mailbox: str) -> str:
    return key if mailbox == MAIN_MAILBOX else f"{key}-{mailbox}"
