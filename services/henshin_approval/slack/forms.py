"""The modals behind Edit, Ask to revise and Deny."""

from henshin_approval.slack.phrases import say
from henshin_approval.slack.socket import Payload
from henshin_contracts import Case, Command, Prepared
from henshin_runtime.slack.blocks import Block, case_link, context, length, markup, plain, section

LONGEST_INPUT = 3000


def form(name: str, case: Case, prepared: Prepared, language: str, console_url: str) -> Block:
    """Each has an input called `text`, where a refusal is shown."""
    command = prepared.outcome if isinstance(prepared.outcome, Command) else None
    console = case_link(console_url, case.id, say("open", language))
    view: Block = {
        "type": "modal",
        "callback_id": name,
        "private_metadata": f"{case.id} {prepared.digest}",
        "title": plain(say("answer" if name == "edit" and not command else name, language), 24),
        "close": plain(say("back", language), 24),
    }
    if name == "revise":
        blocks = [_text(say("what_to_change", language))]
    elif name == "deny":
        blocks = [_text(say("reason", language))]
        if case.mail:
            options = [{"text": plain(say(key, language)), "value": key} for key in ("by_hand", "close")]
            element = {"type": "radio_buttons", "options": options, "initial_option": options[0]}
            blocks.append(_input("next", say("what_next", language), element))
    elif command and length(command.text) > LONGEST_INPUT:
        return view | {"blocks": [section(markup(f"{say('too_long', language)} {console}"))]}
    else:
        blocks = [section(plain(case.mail.text))] if case.mail else []
        blocks.append(_text(say("reply", language), command.text if command else ""))
        blocks.append(context(markup(f"{say('edit_hint', language)} {console}")))
    return view | {"submit": plain(say("submit", language), 24), "blocks": blocks}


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
