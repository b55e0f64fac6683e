"""Decides what the reply editor starts with and what counts as an edit, and joins two texts."""

import re
import unicodedata

from henshin_approval.cases.drafts import Draft
from henshin_contracts import Answer, Case, Command, Escalation, Mail, Prepared, Reviewed
from henshin_contracts.message import digest
from henshin_contracts.playbook import Action
from henshin_contracts.triggers import RECIPIENT_CHANGED


def starting_point(case: Case) -> Answer:
    """The reply as it stands. One that expired or could not be prepared is offered again."""
    answers = {one.round + 1: one.answer for one in case.all(Reviewed) if one.answer}
    for prepared in reversed(case.all(Prepared)):
        outcome, answer = prepared.outcome, answers.get(prepared.round)
        typed = answer if answer and answer.text else None
        if isinstance(outcome, Command):
            text = typed.text if typed else outcome.own_text
            return Answer(text=text, subject=outcome.subject, cc=outcome.cc, attachments=outcome.attachments)
        if typed:
            return typed
        if not (isinstance(outcome, Escalation) and outcome.code == "expired"):
            break
    return Answer()


def quotes_by_default(case: Case) -> bool:
    return bool(case.mail and RECIPIENT_CHANGED not in case.mail.flags)


def quotes(case: Case) -> bool:
    """Whether the editor starts with the quotation on. A person's last choice holds for that recipient."""
    last = case.latest(Reviewed)
    chosen = last.answer.quote if last and last.answer else None
    return quotes_by_default(case) if chosen is None else chosen


def addresses_in(mail: Mail) -> list[str]:
    """Those that the mail names, for a person to choose a recipient from."""
    named = re.findall(r"[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+", mail.text[:10_000], re.ASCII)
    found = dict.fromkeys((*map(str.lower, named), mail.from_address, *mail.others))
    return [one for one in found if one != mail.reply_to][:10]


def differs(draft: Draft, answer: Answer) -> bool:
    return (
        draft.text.strip() != answer.text.strip()
        or draft.subject.strip() not in ("", answer.subject)
        or set(draft.cc) != set(answer.cc)
        or set(draft.attachments) != set(answer.attachments)
    )


def was_approved(draft: Draft, case: Case) -> bool:
    """Whether the draft has become the case's approved reply, whoever approved it."""
    approved = any(one.verdict == "approved" for one in case.all(Reviewed))
    return approved and not differs(draft, starting_point(case))


def fingerprint(command: Command) -> str:
    """Covers all that a preview shows. A round's digest also covers times, which a preview cannot know."""
    return digest(command.model_dump_json(exclude={"window"}))


def combine(text: str, addition: str) -> str:
    """Adds a second reply to a first, with one greeting and one signature."""
    ours, theirs = (re.split(r"\n\s*\n", one.strip()) if one.strip() else [] for one in (text, addition))
    ending: list[str] = []
    while ours and theirs and ours[-1] == theirs[-1]:
        ending.insert(0, ours.pop())
        theirs.pop()
    return "\n\n".join([*ours, *(one for one in theirs if one not in ours), *ending])


def arguments_in(mail: Mail, action: Action) -> dict[str, str]:
    """Each argument whose pattern matches one value in the mail, to fill the form with."""
    text = unicodedata.normalize("NFKC", f"{mail.subject}\n{mail.text}\n{mail.attachment_words}")
    found = {
        name: {match[0] for match in re.finditer(argument.pattern, text)}
        for name, argument in action.arguments.items()
        if argument.pattern
    }
    return {name: values.pop() for name, values in found.items() if len(values) == 1}
