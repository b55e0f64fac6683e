"""What a person should know before a reply goes out: newer mail (P8), and a replaced template."""

from henshin_approval.conversations.entries import entries
from henshin_approval.conversations.projection import conversation_of
from henshin_contracts import Answer, Case, Command, Playbook
from henshin_contracts.playbook import template_name
from henshin_contracts.requests import NewerMail
from henshin_runtime.stores.thread_heads import ThreadHeads
from henshin_runtime.views.view import View


async def newer_mail(heads: ThreadHeads, view: View, case: Case) -> NewerMail | None:
    """What the customer or a colleague has written since the case began."""
    if not (news := await heads.newer_mail(case.id)):
        return None
    # Read after the id, so that the entries show at least all that it stands for.
    await view.caught_up()
    began = case.summary().received_at
    newer = (
        entry
        for entry in entries(view, conversation_of(view.db, case.id) or "")
        if entry.at > began
        and (entry.kind == "mail" or (entry.kind == "reply" and entry.by.startswith("mail:")))
    )
    return NewerMail(id=news, entries=tuple(newer))


def newer_template(command: Command | None, playbook: Playbook) -> str:
    """The name of the template that has replaced the command's, if one has."""
    action = playbook.actions.get(command.action) if command and command.automatic else None
    if command is None or action is None:
        return ""
    current = template_name(command.action, action.version, command.language)
    return current if current != command.template else ""


def with_current_template(command: Command) -> Answer:
    """The answer, for an `edited` verdict, that renders the same action anew."""
    return Answer(
        action=command.action, arguments=command.arguments, cc=command.cc, attachments=command.attachments
    )
