"""Lists the actions that a person can pick for a case, and reads the arguments typed for one."""

from collections.abc import Callable

from henshin_contracts import WRITE_REPLY, Answer, Case, Playbook, Received, Signal
from henshin_contracts.message import Scalar
from henshin_contracts.playbook import Action
from henshin_runtime.errors import Refused
from henshin_runtime.i18n import Translator
from henshin_runtime.playbook.arguments import read_argument

_LONGEST_ARGUMENT = 500


def menu_for(case: Case, playbook: Playbook) -> dict[str, Action]:
    """Without `write_reply`, which needs a model's draft."""
    received = case.latest(Received)
    menu = playbook.at(case.mailbox).menu if case.mail else {}
    if received and isinstance(signal := received.trigger, Signal) and signal.name in playbook.triggers:
        menu = {name: playbook.actions[name] for name in playbook.triggers[signal.name].actions}
    return {name: action for name, action in menu.items() if name != WRITE_REPLY}


def picked(name: str, menu: dict[str, Action], typed: Callable[[str], str], _: Translator) -> Answer:
    """`typed` gives an argument's text by its name. Raises `Refused` where one is missing or not valid."""
    arguments: dict[str, Scalar] = {}
    for field, argument in menu[name].arguments.items() if name in menu else ():
        text = typed(field).strip()
        if not text and not argument.required:
            continue
        value = read_argument(argument, text) if 0 < len(text) <= _LONGEST_ARGUMENT else None
        if value is None:
            problem = _("{name} is missing or not valid.", name=field)
            raise Refused("bad_request", f"{problem} {argument.description}".strip())
        arguments[field] = value
    return Answer(action=name, arguments=arguments)
