"""Narrows a view's query to the mailboxes that somebody may see."""

from collections.abc import Collection

Mailboxes = Collection[str] | None
"""None for all."""


def among(mailboxes: Mailboxes, column: str = "mailbox") -> str:
    """Builds an SQL condition that keeps to the mailboxes."""
    if mailboxes is None:
        return "true"
    names = ", ".join("'" + name.replace("'", "''") + "'" for name in mailboxes)
    return f"{column} IN ({names})"
