"""The rules for an address that a person sets as a reply's recipient."""

import unicodedata
from email.utils import getaddresses

from henshin_contracts import Case, Playbook, Refusal
from henshin_runtime.addresses import is_bare_address
from henshin_runtime.i18n import stored_reason


def new_recipient(case: Case, typed: str, playbook: Playbook) -> str | Refusal:
    """The bare address, however it was pasted."""
    mail = case.mail
    if mail is None or mail.kind != "human":
        reason = stored_reason("Only the reply to a person's mail can get another recipient.")
        return Refusal(code="not_readdressable", reason=reason)
    written = unicodedata.normalize("NFKC", typed[:400]).strip().lower().removeprefix("mailto:")
    found = [address.replace('"', "") for _, address in getaddresses([written])]
    # A mail library would decode `=?...?=` into any characters at all.
    if len(found) != 1 or not is_bare_address(found[0]) or len(found[0]) > 254 or "=?" in found[0]:
        return Refusal(code="bad_address", reason=stored_reason("Give one address, such as kim@example.org."))
    if found[0] in playbook.addresses:
        return Refusal(code="own_address", reason=stored_reason("That is the mailbox's own address."))
    if found[0] == mail.reply_to:
        return Refusal(code="same_address", reason=stored_reason("The reply already goes to that address."))
    return found[0]
