"""The modals behind Edit, Ask to revise and Deny."""

from henshin_approval.slack.socket import Payload
from henshin_contracts import Case, Command, Prepared
from henshin_runtime.i18n import Translator
from henshin_runtime.slack.blocks import Block, case_link, context, length, markup, plain, section

LONGEST_INPUT = 3000


def form(name: str, case: Case, prepared: Prepared, language: str, console_url: str) -> Block:
    """Each has an input called `text`, where a refusal is shown."""
    _ = Translator(language)
    command = prepared.outcome if isinstance(prepared.outcome, Command) else None
    console = case_link(console_url, case.id, _("Open in the console"))
    titles = {"edit": _("Edit") if command else _("Answer"), "revise": _("Ask to revise"), "deny": _("Deny")}
    view: Block = {
        "type": "modal",
        "callback_id": name,
        "private_metadata": f"{case.id} {prepared.digest}",
        "title": plain(titles[name], 24),
        "close": plain(_("Back"), 24),
    }
    if name == "revise":
        blocks = [_text(_.context("slack", "What should change?"))]
    elif name == "deny":
        blocks = [_text(_("Reason"))]
        if case.mail:
            choices = {"by_hand": _("Answer by hand"), "close": _("Close the case")}
            options = [{"text": plain(text), "value": value} for value, text in choices.items()]
            element = {"type": "radio_buttons", "options": options, "initial_option": options[0]}
            blocks.append(_input("next", _("What happens to the customer's mail?"), element))
    elif command and length(command.own_text) > LONGEST_INPUT:
        notice = _("This reply is too long to edit in Slack.")
        return view | {"blocks": [section(markup(f"{notice} {console}"))]}
    else:
        blocks = [section(plain(case.mail.text))] if case.mail else []
        blocks.append(_text(_("Reply"), command.own_text if command else ""))
        hint = _(
            "Your text comes back as a new card to approve. For more than 3,000 characters, use the console."
        )
        blocks.append(context(markup(f"{hint} {console}")))
    return view | {"submit": plain(_("Submit"), 24), "blocks": blocks}


def entered(view: Payload) -> dict[str, str]:
    """What each input holds."""
    inputs = {name: block["value"] for name, block in view["state"]["values"].items()}
    return {name: (one.get("selected_option") or one).get("value") or "" for name, one in inputs.items()}


def _text(label: str, initial: str = "") -> Block:
    element = {"type": "plain_text_input", "multiline": True, "max_length": LONGEST_INPUT}
    return _input("text", label, element | ({"initial_value": initial} if initial else {}))


def _input(name: str, label: str, element: Block) -> Block:
    return {
        "type": "input",
        "block_id": name,
        "label": plain(label),
        "element": element | {"action_id": "value"},
    }
