"""Builds the modals behind Edit, Pick an action, Ask to revise and Deny."""

from typing import NamedTuple

from henshin_approval.menu import menu_for
from henshin_approval.slack.socket import Payload
from henshin_contracts import Case, Command, Escalation, Playbook, Prepared, Refusal
from henshin_contracts.playbook import Action
from henshin_runtime.i18n import Translator
from henshin_runtime.slack.blocks import Block, case_link, context, length, markup, plain, section

LONGEST_INPUT = 3000
_MOST_OPTIONS = 100


class Topic(NamedTuple):
    """What a form is about."""

    case: Case
    prepared: Prepared
    playbook: Playbook
    unanswered: tuple[str, ...]


def form(name: str, about: Topic, language: str, console_url: str, typed: str | None = None) -> Block:
    """Each has an input called `text`, where a refusal is shown. `typed` was written for an earlier mail."""
    _, (case, prepared, playbook, unanswered) = Translator(language), about
    command = prepared.outcome if isinstance(prepared.outcome, Command) else None
    escalated = isinstance(prepared.outcome, Escalation | Refusal)
    console = case_link(console_url, case.id, _("Open in the console"))
    titles = {
        "edit": _("Edit") if command else _("Answer"),
        "pick": _("Pick an action"),
        "revise": _("Ask to revise"),
        "deny": _("Close") if escalated else _("Deny"),
    }
    view: Block = {
        "type": "modal",
        "callback_id": name,
        "private_metadata": f"{case.id} {prepared.digest}",
        "title": plain(titles[name], 24),
        "close": plain(_("Back"), 24),
    }
    mail = [section(plain(text)) for text in (*unanswered[-3:], case.mail.text)] if case.mail else []
    if typed is not None:
        mail.insert(
            0, section(markup(f"⚠ *{_('The customer has written again. What you typed is kept below.')}*"))
        )
    if name == "revise":
        blocks = [*mail * (typed is not None), _text(_.context("slack", "What should change?"), typed or "")]
    elif name == "pick":
        blocks = [*mail, *_pick(menu_for(case, playbook), command, _)]
    elif name == "deny":
        blocks = [*mail * (typed is not None), _text(_("Reason"), typed or "")]
        if case.mail and not escalated:
            choices = {"by_hand": _("Answer by hand"), "close": _("Close the case")}
            options = [{"text": plain(text), "value": value} for value, text in choices.items()]
            element = {"type": "radio_buttons", "options": options, "initial_option": options[0]}
            blocks.append(_input("next", _("What happens to the customer's mail?"), element))
    elif typed is None and command and length(command.own_text) > LONGEST_INPUT:
        notice = _("This reply is too long to edit in Slack.")
        return view | {"blocks": [section(markup(f"{notice} {console}"))]}
    else:
        blocks = [*mail, _text(_("Reply"), typed or (command.own_text if command else ""))]
        hint = _(
            "Your text comes back as a new card to approve. For more than 3,000 characters, use the console."
        )
        blocks.append(context(markup(f"{hint} {console}")))
    return view | {"submit": plain(_("Submit"), 24), "blocks": blocks}


def _pick(menu: dict[str, Action], command: Command | None, _: Translator) -> list[Block]:
    """One input for each argument of any action, since a modal cannot follow the choice."""
    options = [{"text": plain(name, 75), "value": name} for name in list(menu)[:_MOST_OPTIONS]]
    blocks = [_input("text", _("Action"), {"type": "static_select", "options": options})]
    for argument in list(dict.fromkeys(one for action in menu.values() for one in action.arguments))[:50]:
        known = command.arguments.get(argument) if command else None
        element = {"type": "plain_text_input"} | ({} if known is None else {"initial_value": str(known)})
        users = ", ".join(name for name, action in menu.items() if argument in action.arguments)
        blocks.append(
            _input(f"argument.{argument}", argument, element) | {"optional": True, "hint": plain(users, 2000)}
        )
    return blocks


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
