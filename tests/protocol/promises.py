"""Judges what arrives at the SMTP server by what people did and were told, never by the journal."""

import copy
from dataclasses import dataclass, field
from itertools import count

NEVER = float("inf")


@dataclass
class Letter:
    """One mail of a customer."""

    number: int
    address: str
    raw: bytes
    message_id: str
    by_policy: bool
    """The playbook lets policy approve its answer."""
    automatic: bool = False
    copies: int = 0
    repeats_allowed: int = 0
    """A person chose to send again, and nothing could have told Henshin that the mail was out."""

    def __str__(self):
        return f"letter {self.number}"


@dataclass
class Stored:
    """What Henshin has acknowledged. A restore takes it back to the backup."""

    cases: dict = field(default_factory=dict)
    """By letter number."""
    rounds: dict = field(default_factory=dict)
    """By letter number: the latest round that was listed. It voids the verdicts on earlier ones."""
    approved: dict = field(default_factory=dict)
    """By letter number: the proposal that a person last approved."""
    forbidden: dict = field(default_factory=dict)
    """By letter number: since which tick it must get no reply, and why."""


class Promises:
    def __init__(self):
        self.letters, self.stored, self.broken = [], Stored(), []
        self.paused_since = NEVER
        self._ticks = count()

    def tick(self):
        return next(self._ticks)

    def letter_of(self, case_id):
        return next((self.letters[n] for n, case in self.stored.cases.items() if case == case_id), None)

    def forbid(self, letter, why):
        self.stored.forbidden.setdefault(letter.number, (self.tick(), why))

    def snapshot(self):
        return copy.deepcopy(self.stored)

    def arrived(self, mail, began):
        """`began` is the tick of its RCPT. The last look comes after that, so it sees all before."""
        message = mail.message
        letter = next((one for one in self.letters if one.message_id == message["In-Reply-To"]), None)
        if letter is None:
            return self.broken.append(f"P1: a mail to {mail.recipients} answers no letter")
        letter.copies += 1
        since, why = self.stored.forbidden.get(letter.number, (NEVER, ""))
        text = message.get_body(("plain",)).get_content().split()
        prepared = self.stored.approved.get(letter.number)
        round = self.stored.rounds.get(letter.number, 1)
        command = prepared and prepared.round >= round and prepared.outcome
        seen = command and (command.text.split(), command.subject) == (text, message["Subject"])
        checks = {
            f"P1: {letter} got a text with no standing approval": seen or (letter.by_policy and round <= 1),
            f"P1: {letter} was answered after {why}": began < since,
            f"P1: {letter} was answered while sending was paused": began < self.paused_since,
            f"P2: {letter} was answered {letter.copies} times": letter.copies <= 1 + letter.repeats_allowed,
            f"P5: the reply to {letter} went to {mail.recipients}": mail.recipients == (letter.address,),
            f"P6: automatic {letter} was answered": not letter.automatic,
            f"P7: the reply to {letter} has another trace id than its proposal": (
                letter.by_policy or not seen or message["X-Henshin-Trace-Id"] == command.trace_id
            ),
        }
        return self.broken.extend(fault for fault, holds in checks.items() if not holds)
