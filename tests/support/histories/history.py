"""A generated mailbox with the truth about it, and how a learned playbook measures against that."""

import mailbox
from dataclasses import dataclass, field
from typing import NamedTuple

from henshin_contracts import ESCALATE, NO_REPLY
from henshin_decision_agent.local.decider import LocalDecider


@dataclass
class History:
    inbox: list[bytes] = field(default_factory=list)
    sent: list[bytes] = field(default_factory=list)
    marks: dict[str, list[str]] = field(default_factory=dict)
    """By topic, the phrases that its template must have."""
    customers: dict[str, set[str]] = field(default_factory=dict)
    """By topic, who got its answer."""
    private: set[str] = field(default_factory=set)
    """Phrases, old figures and colleagues' names that no template may have."""
    identifiers: set[str] = field(default_factory=set)
    """Customers' names and numbers, which no file may have."""
    new_mail: list[tuple[str, str | None]] = field(default_factory=list)
    """Each with its topic, or none where it is off the menu."""

    def as_takeout(self, file):
        with file.open("wb") as out:
            for label, mails in (("Sent", self.sent), ("Inbox", self.inbox)):
                for raw in reversed(mails):
                    out.write(
                        f"From 1@xxx Thu Jan 01 00:00:00 +0000 2026\nX-Gmail-Labels: {label}\n".encode()
                    )
                    out.write(raw.replace(b"\nFrom ", b"\n>From ") + b"\n")
        return file

    def as_maildir(self, folder):
        inbox = mailbox.Maildir(folder)
        for box, mails in ((inbox, self.inbox), (inbox.add_folder("Sent"), self.sent)):
            for raw in mails:
                box.add(raw)
        return folder


class Score(NamedTuple):
    recurring: int
    found: int
    other_actions: int
    leaks: list[str]
    answerable: int
    right: int
    wrong: int


def score(history, snapshot):
    """An answer recurs where three customers got it, and is found where one template has all its marks."""
    templates = {path.split("/")[1]: text for path, text in snapshot.files.items() if path.endswith(".j2")}
    topics = {
        action: topic
        for action, text in templates.items()
        for topic, marks in history.marks.items()
        if all(mark.lower() in text.lower() for mark in marks)
    }
    recurring = {topic for topic, customers in history.customers.items() if len(customers) >= 3}
    mailbox = snapshot.playbook.mailbox
    sent = "\n".join((*templates.values(), *mailbox.greeting.values(), *mailbox.signature.values()))
    everything = "\n".join(snapshot.files.values())
    leaks = [one for one in history.private if one in sent]
    leaks += [one for one in history.identifiers if one in everything]
    decider = LocalDecider(snapshot)
    chosen = [(decider.choose("", text).action, topic) for text, topic in history.new_mail]
    proposed = [(action, topic) for action, topic in chosen if action != ESCALATE]
    right = sum(
        action != NO_REPLY and topic is not None and topics.get(action) == topic for action, topic in proposed
    )
    found = recurring & set(topics.values())
    answerable = sum(topic is not None for _, topic in history.new_mail)
    return Score(
        len(recurring),
        len(found),
        len(templates) - len(found),
        sorted(leaks),
        answerable,
        right,
        len(proposed) - right,
    )
