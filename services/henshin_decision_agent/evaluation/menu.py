"""Makes a playbook from a file of examples alone."""

import json
import re

from henshin_contracts import ESCALATE, NO_REPLY, Snapshot
from henshin_contracts.playbook.values import NAME_PATTERN
from henshin_runtime.errors import Misconfigured
from henshin_runtime.playbook.examples import examples_in


def playbook_of(text: str, file: str) -> Snapshot:
    """Makes a playbook in which each action is described by its name, and has no arguments."""
    actions: dict[str, str] = {}
    for example in examples_in(text, file):
        if not re.fullmatch(NAME_PATTERN, example.action):
            raise Misconfigured(
                f"{file}:{example.line}: {example.action} cannot name an action. "
                "Use up to 60 of a-z, 0-9 and _, starting with a letter."
            )
        if example.action not in (ESCALATE, NO_REPLY):
            description = json.dumps(example.action.replace("_", " "))
            actions[example.action] = f"actions.{example.action}.description = {description}"
    if not actions:
        raise Misconfigured(f"{file} has no examples of any action.")
    toml = "\n".join(('mailbox.address = "support@example.com"', *actions.values()))
    return Snapshot(files={"playbook.toml": toml, "examples.csv": text})
