"""Quotes the customer's mail below a reply, as a mail client would."""

from datetime import datetime

from henshin_contracts import Mail
from henshin_contracts.playbook import Action
from henshin_contracts.quoting import split_quote
from henshin_contracts.triggers import RECIPIENT_CHANGED
from henshin_executor.prepare.rendering import one_line
from henshin_runtime.i18n import Translator

# Of a longer mail the middle is left out: a relay's reference stands at the top or the bottom.
_HEAD, _TAIL = 15_000, 5000


def quotes(chosen: bool | None, mail: Mail, action: Action | None) -> bool:
    """Whether a reply quotes the customer's mail.

    Not by default where policy may approve: a stranger could have us send their text to others.
    """
    if chosen is not None:
        return chosen
    if RECIPIENT_CHANGED in mail.flags:
        return False
    return action is None or (action.ask == "always" if action.quote is None else action.quote)


def with_quotation(text: str, mail: Mail, arrived: datetime, language: str) -> str:
    """Adds the customer's mail as a quotation. A text that already ends in a quotation stays as it is."""
    said = mail.text
    if not said.strip() or split_quote(text)[1]:
        return text
    if len(said) > _HEAD + _TAIL:
        said = f"{said[:_HEAD]}\n[…]\n{said[-_TAIL:]}"
    # Nothing of a forward but the customer's part: not even the colleague's name.
    name, address = (
        (mail.forward.name, mail.reply_to) if mail.forward else (mail.from_name, mail.from_address)
    )
    _ = Translator(language)
    introduction = _(
        "On {when}, {who} wrote:",
        when=f"{arrived:%Y-%m-%d %H:%M}",
        who=one_line(f"{name} <{address}>" if address else name),
    )
    return "\n".join((text.rstrip(), "", introduction, *(f"> {line}".rstrip() for line in said.splitlines())))
