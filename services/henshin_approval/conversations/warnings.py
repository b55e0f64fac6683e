"""What a person should know before a reply goes out: newer mail (P8), a recall, and a replaced template."""

from henshin_approval.conversations.entries import entries_of
from henshin_approval.conversations.projection import conversation_of
from henshin_approval.conversations.rows import cases_in
from henshin_contracts import Answer, Case, Command, Playbook, Replied
from henshin_contracts.playbook import template_name
from henshin_contracts.requests import NewerMail
from henshin_contracts.triggers import RECALL
from henshin_runtime.stores.thread_heads import ThreadHeads
from henshin_runtime.views.view import View


async def newer_mail(heads: ThreadHeads, view: View, case: Case) -> NewerMail | None:
    """What the customer or a colleague has written since the case began."""
    if not (news := await heads.newer_mail(case.id)):
        return None
    # Read after the id, so that the entries show at least all that it stands for.
    await view.caught_up()
    cases, began = cases_in(view, conversation_of(view.db, case.id) or ""), case.summary().received_at
    later = {one.id for one in cases if one.events[0].at > case.events[0].at}
    # A colleague's answer may bear an earlier date than the day on which we read it.
    answered = {one.id for one in cases if any(reply.at > began for reply in one.all(Replied))}
    newer = (
        entry
        for entry in entries_of(cases)
        if (entry.kind == "mail" and entry.case in later)
        or (entry.kind == "reply" and entry.by.startswith("mail:") and entry.case in answered)
    )
    return NewerMail(id=news, entries=tuple(newer))


def recalled(view: View, case: Case) -> bool:
    """Whether the sender has asked for a mail back since the case's own came."""
    cases = cases_in(view, conversation_of(view.db, case.id) or "")
    later = (one.mail for one in cases if one.events[0].at > case.events[0].at)
    return any(mail and mail.notice and mail.notice.kind == RECALL for mail in later)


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
