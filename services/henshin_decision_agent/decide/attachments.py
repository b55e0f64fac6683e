"""Loads what ingest read in a case's attachments, and takes missing arguments from it."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from henshin_contracts import Mail, Received
from henshin_contracts.message import Scalar
from henshin_contracts.playbook import Action
from henshin_decision_agent.decide.question import AttachedText, Question
from henshin_decision_agent.local.arguments import values_in
from henshin_decision_agent.local.sentences import plain
from henshin_runtime.bus.connection import Bus
from henshin_runtime.documents import Unread, preview
from henshin_runtime.errors import Refused

FROM_ATTACHMENT = "from_attachment"

_MOST_MAILS = 5
_MOST_PICTURES = 4


async def with_attachments(question: Question, bus: Bus, received: Received, *, pictures: bool) -> Question:
    """Adds the attachments' content to the question, also that of the mails that this one superseded.

    A file that was erased is left out.
    """
    texts: list[AttachedText] = []
    drawn: list[bytes] = []
    latest_first = (received, *reversed(question.earlier))
    mails = [(one.case, one.trigger) for one in latest_first if isinstance(one.trigger, Mail)]
    with_files = [(case, mail) for case, mail in mails if mail.attachments][:_MOST_MAILS]
    for case, attachment in ((case, one) for case, mail in with_files for one in mail.attachments):
        with suppress(Refused):
            if attachment.text_file:
                text = await bus.files.get(case, attachment.text_file)
                texts.append(AttachedText(attachment.name, text.decode()))
            for page in attachment.scanned[: _MOST_PICTURES - len(drawn)] if pictures else ():
                content = await bus.files.get(case, attachment.file)
                drawn.append(await _drawn(content, page))
    return replace(question, attached=tuple(texts), pictures=tuple(filter(None, drawn)))


async def _drawn(content: bytes, page: int) -> bytes:
    with suppress(Unread):
        return await asyncio.to_thread(preview, content, page)
    return b""


def completed(given: dict[str, Scalar], action: Action | None, attached: str) -> dict[str, Scalar]:
    """Adds each required argument that a model left out, and of which the attachments name one value."""
    arguments = dict(given)
    for name, argument in action.arguments.items() if action and attached else ():
        if argument.required and name not in arguments:
            values = values_in(argument, plain(attached))
            arguments |= {name: values[0]} if len(values) == 1 else {}
    return arguments
