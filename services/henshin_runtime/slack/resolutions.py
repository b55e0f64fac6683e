"""Builds the buttons for a failed or doubtful delivery. Approval handles them, whoever posted them."""

from henshin_contracts import Settled
from henshin_runtime.i18n import Translator
from henshin_runtime.slack.blocks import Block, button


def resolution_buttons(settled: Settled, _: Translator) -> Block:
    doubtful = settled.result == "unknown"
    again = _(
        "It may have gone out. Look in the sent mailbox first: sending again could give them the mail twice."
    )
    choices = [("was_sent", _("It was sent"), "")] * doubtful
    choices += [
        ("send_again", _("Send again"), again if doubtful else ""),
        ("abandon", _("Abandon"), _("Send again tries the same mail once more. Abandon closes the case.")),
    ]
    value = f"{settled.case} {settled.attempt}"
    buttons = [button(name, text, value, question=asked, back=_("Back")) for name, text, asked in choices]
    return {"type": "actions", "block_id": "resolutions", "elements": buttons}
