"""Tools that list, search and read cases, and the one that points at a case to reply to."""

from typing import Any

from pydantic_ai import RunContext

from henshin_contracts import Case, Mail, Received, Reviewed, Signal, State
from henshin_contracts.chat import MOST_REOPENED, TOO_MANY_CASES, Pointer
from henshin_decision_agent.assistant import mail_index
from henshin_decision_agent.assistant.context import AssistantContext
from henshin_decision_agent.assistant.toolbox import Toolbox
from henshin_decision_agent.decide.guards import matching_rule
from henshin_decision_agent.decide.question import Question
from henshin_decision_agent.model.masking import clipped
from henshin_runtime.errors import Refused

LISTED = 15
_LONGEST_TEXT = 4000


async def find(deps: AssistantContext, name: str) -> Case:
    """The case with this id, or start of one. It counts as touched."""
    name = name.strip().lower()
    ids = mail_index.starting_with(deps.view.db, name) if len(name) >= 4 else []
    case = await deps.view.load(ids[0]) if len(ids) == 1 and await deps.may_see(ids[0]) else None
    if case is None:
        raise Refused("unknown_case", "That is not the id of one case. List or search the cases for it.")
    deps.touch(case)
    return case


def cut(text: str, limit: int = _LONGEST_TEXT) -> str:
    """Shortens a text, never inside an address or a card number: half of one would escape the mask."""
    return text if len(text) <= limit else f"{clipped(text, limit)} […]"


def withheld(deps: AssistantContext, case: Case) -> bool:
    """Whether a case's mail is kept from deciders, and so from the assistant's model too."""
    received = case.latest(Received)
    if received is None or not isinstance(mail := received.trigger, Mail):
        return False
    question = Question.of(received)
    return (
        not mail_index.readable(mail)
        or matching_rule(deps.playbook, question.everything, question.rules) is not None
    )


def _row(deps: AssistantContext, case: Case) -> dict[str, Any]:
    summary, mail = case.summary(), case.mail
    row = {
        "id": case.id,
        "state": case.state,
        "action": case.action,
        "received": f"{summary.received_at.astimezone(deps.now.tzinfo):%Y-%m-%d %H:%M}",
    }
    if withheld(deps, case):
        return row | {"note": "This mail is not shown to a model. A person must open it."}
    row |= {"from": summary.sender, "subject": cut(summary.subject, 200)}
    return row | ({"name": cut(mail.from_name, 100), "begins": cut(mail.text, 160)} if mail else {})


def _whole(deps: AssistantContext, case: Case) -> dict[str, Any]:
    mail, command, received = case.mail, case.command, case.latest(Received)
    whole = _row(deps, case)
    if received is None or withheld(deps, case):
        return whole
    whole.pop("begins", None)
    whole["reason"] = cut(case.reason, 600)
    if mail:
        whole |= {"text": cut(mail.text), "attachments": [cut(a.name, 100) for a in mail.attachments[:20]]}
    if received.unanswered:
        whole["earlier_unanswered"] = cut("\n\n".join(received.unanswered))
    if isinstance(received.trigger, Signal):
        whole["fields"] = {name: cut(str(value), 200) for name, value in received.trigger.fields.items()}
    if command:
        whole["our_reply"] = cut(command.own_text)
    whole["verdicts"] = [
        {"verdict": one.verdict, "by": one.by, "note": cut(one.note, 300)} for one in case.all(Reviewed)[-5:]
    ]
    return whole


async def _list_matching(deps: AssistantContext, **wanted: Any) -> dict[str, Any]:
    total, ids = await deps.view.read(lambda db: mail_index.matching(db, LISTED, deps.mailboxes, **wanted))
    cases = [case for one in ids if (case := await deps.view.load(one))]
    for case in cases:
        deps.touch(case)
    return {"total": total, "newest": [_row(deps, case) for case in cases]}


def add_to(toolbox: Toolbox) -> None:
    @toolbox.tool
    async def list_cases(
        context: RunContext[AssistantContext], state: State | None = None, action: str | None = None
    ) -> dict[str, Any]:
        """Count the cases (a mail and its reply) in a state or with an action, and list the newest."""
        return await _list_matching(context.deps, state=state, action=action)

    @toolbox.tool
    async def search_cases(
        context: RunContext[AssistantContext], words: str, state: State | None = None
    ) -> dict[str, Any]:
        """Find cases whose sender, subject or text has all these words. Give few, in the mail's language."""
        return await _list_matching(context.deps, words=words, state=state)

    @toolbox.tool
    async def read_case(context: RunContext[AssistantContext], case: str) -> dict[str, Any]:
        """Read a case by its id: the mail, our reply and the verdicts."""
        return _whole(context.deps, await find(context.deps, case))

    @toolbox.tool
    async def reply_to_case(context: RunContext[AssistantContext], case: str) -> str:
        """Have a reply drafted from the person's own request, for approval. Only if they ask for one."""
        deps = context.deps
        found = await find(deps, case)
        if found.mail is None:
            raise Refused("not_a_mail", f"Case {found.id} is not a person's mail, so it takes no reply.")
        if found.state not in ("awaiting_approval", "escalated", "sent", "closed"):
            raise Refused("nothing_to_decide", f"Nothing waits for a verdict: the case is {found.state}.")
        pointer = Pointer(case=found.id)
        if pointer not in deps.parts:
            if sum(isinstance(part, Pointer) for part in deps.parts) >= MOST_REOPENED:
                raise Refused("too_many_cases", TOO_MANY_CASES)
            deps.show(pointer)
        return "Requested, and it may yet be refused. The person will see a draft, or why there is none."
