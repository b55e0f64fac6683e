"""Draws a round as a card. The budgets below keep the largest under Slack's limit for a whole message."""

from dataclasses import dataclass, field

from henshin_approval.cases.members import only_doubts
from henshin_approval.labels import explain, flags, label, progress, states, verdict_kind, verdicts
from henshin_approval.menu import menu_for
from henshin_approval.slack.people import person
from henshin_approval.verdicts import rules
from henshin_contracts import (
    Case,
    Command,
    Decided,
    Escalation,
    Mail,
    Manifest,
    NoReply,
    Playbook,
    Prepared,
    Received,
    Refusal,
    Reviewed,
    Settled,
    Signal,
)
from henshin_contracts.requests import NewerMail
from henshin_contracts.transitions import NEEDS_A_PERSON
from henshin_runtime.bus.superseded import unanswered_texts
from henshin_runtime.i18n import Translator
from henshin_runtime.slack.blocks import (
    Block,
    button,
    case_link,
    channel_language,
    context,
    length,
    markup,
    moment,
    plain,
    section,
)
from henshin_runtime.slack.posts import Post
from henshin_runtime.slack.resolutions import resolution_buttons

BODY = 2500
HEAD = 600
DETAIL = 400
SAMPLES = 3


def sent_at_once(settled: Settled) -> bool:
    """The usual result, which a card need not mention."""
    return (settled.attempt, settled.result, settled.code) == (1, "sent", "")


@dataclass(frozen=True)
class Part:
    """A mail on the card."""

    name: str
    title: str
    head: str
    body: str
    limit: int = BODY

    @property
    def cut(self) -> bool:
        return length(self.body) > self.limit or length(self.head) > HEAD


@dataclass(frozen=True)
class Card:
    case: Case
    prepared: Prepared
    owner: str
    playbook: Playbook
    console_url: str
    earlier: tuple[Received, ...] = ()
    """The superseded cases."""
    newer_mail: NewerMail | None = None
    newer_template: str = ""
    notes: tuple[str, ...] = ()
    members: dict[str, int] = field(default_factory=dict)
    """Of a send to several people: how many are in each state now."""

    @property
    def language(self) -> str:
        return channel_language(self.playbook)

    @property
    def verdict(self) -> Reviewed | None:
        return next((one for one in self.case.all(Reviewed) if one.round == self.prepared.round), None)

    @property
    def _settled(self) -> Settled | None:
        settled = self.case.latest(Settled)
        return settled if settled and settled.round == self.prepared.round else None

    def post(self) -> Post:
        _ = Translator(self.language)
        title = self._title()
        blocks: list[Block] = [{"type": "header", "text": plain(title, 150)}]
        if warnings := [label(flags(_), flag) for flag in self.prepared.flags]:
            blocks.append(section(plain("\n".join(f"⚠ {warning}" for warning in warnings), 2 * DETAIL)))
        blocks += [context(plain(note)) for note in self.notes]
        for part in self.parts():
            blocks += [context(markup(f"*{part.title}*"), plain(part.head, HEAD))]
            blocks += [section(plain(part.body, part.limit))]
            blocks += (
                [context(plain(_("Cut short here. The whole text is in the thread.")))] if part.cut else []
            )
            blocks += [{"type": "divider"}]
        blocks += self._changes()
        blocks += [context(*self._details()), context(markup(self._standing())), *self._result()]
        if buttons := [self._button(name) for name in self._choices()]:
            blocks.append({"type": "actions", "block_id": "verdicts", "elements": buttons})
        unresolved = self.case.state in ("failed", "delivery_unknown")
        if (settled := self._settled) and unresolved and not only_doubts(self.case, self.members):
            blocks.append(resolution_buttons(settled, _))
        return Post(f"{title} ({self.case.id[:8]})", blocks)

    def parts(self) -> list[Part]:
        _ = Translator(self.language)
        received, outcome = self.case.latest(Received), self.prepared.outcome
        parts = []
        if mail := self.case.mail:
            inherited = [one.trigger for one in self.earlier if isinstance(one.trigger, Mail)]
            head = self._lines(
                # The address first: a display name can be made to look like one.
                (
                    _("From"),
                    f"{mail.from_address} ({mail.from_name})" if mail.from_name else mail.from_address,
                ),
                (
                    _("Mailbox"),
                    self.playbook.at(self.case.mailbox).mailbox.address if self.playbook.mailboxes else "",
                ),
                (_("Subject"), mail.subject),
                (_("Also on the mail"), ", ".join(mail.others)),
                (
                    _("Attached"),
                    ", ".join(file.name for one in (*inherited, mail) for file in one.attachments),
                ),
            )
            earlier = unanswered_texts(received, self.earlier) if received else ()
            text = "\n\n".join(
                [mail.text, *(f"[{_('Earlier, not yet answered')}]\n{one}" for one in earlier)]
            )
            parts.append(Part("mail", _("Customer's mail"), head, text))
        elif received and isinstance(signal := received.trigger, Signal) and signal.fields:
            fields = "\n".join(f"{name}: {value}" for name, value in signal.fields.items())
            parts.append(Part("trigger", _("Trigger"), signal.name, fields, DETAIL))
        if isinstance(outcome, Command):
            parts.append(Part("reply", _("Reply"), self._head(outcome), outcome.text))
        if isinstance(outcome, Manifest):
            for number, sample in enumerate(outcome.samples[:SAMPLES], 1):
                title = _("Sample {number}", number=number)
                parts.append(Part(f"sample{number}", title, self._head(sample), sample.text, BODY // 2))
        return parts

    def _changes(self) -> list[Block]:
        """What has happened since the reply was prepared."""
        _, blocks = Translator(self.language), []
        if self.newer_mail:
            text = "\n\n".join(f"{one.by}: {one.text}" for one in reversed(self.newer_mail.entries))
            blocks += [context(markup(f"⚠ *{_('Written since')}*")), section(plain(text or "—", BODY // 2))]
        if self.newer_template:
            warning = _("Its template has been replaced by {template}.", template=self.newer_template)
            blocks.append(section(plain(f"⚠ {warning}")))
        return blocks

    def _title(self) -> str:
        _ = Translator(self.language)
        match self.prepared.outcome:
            case Command():
                return _("Reply to approve")
            case Manifest(count=count):
                return _.plural("Mail to {n:,} person to approve", "Mail to {n:,} people to approve", count)
            case NoReply():
                return _.context("slack", "No reply is proposed")
        return _.context("slack", "Needs an answer")

    def _lines(self, *fields: tuple[str, str]) -> str:
        return "\n".join(f"{name}: {' '.join(value.split())}" for name, value in fields if value)

    def _head(self, command: Command) -> str:
        _ = Translator(self.language)
        return self._lines(
            (_("From"), command.sender if self.playbook.mailboxes else ""),
            (_("To"), f"{command.to}, Cc: {', '.join(command.cc)}" if command.cc else command.to),
            (_("Subject"), command.subject),
            (_("Attached"), ", ".join(one.name for one in command.attachments)),
        )

    def _details(self) -> list[Block]:
        _ = Translator(self.language)
        outcome = self.prepared.outcome
        decided = next((one for one in self.case.all(Decided) if one.round == self.prepared.round), None)
        draft = decided.choice.draft if decided else None
        command = next(iter(outcome.samples), None) if isinstance(outcome, Manifest) else outcome
        action, reason, sources = "", self.prepared.reason, list(draft.citations if draft else ())
        code = ""
        if isinstance(command, Command):
            action = command.template
            if declared := self.playbook.actions.get(command.action):
                for lookup in declared.lookups.values():
                    sources.append(f"{lookup.source} {command.arguments.get(lookup.by or '', '')}".strip())
        elif isinstance(outcome, Escalation | Refusal):
            code, reason = outcome.code, outcome.reason
        elif isinstance(outcome, NoReply):
            reason = outcome.reason
        calls = decided.deliberation.tool_calls if decided else ()
        # A tool that failed gives a sentence in place of its rows.
        sources += [call.tool for call in calls if call.result and isinstance(call.result, list)]
        fields = (
            (_("Action"), action),
            (_("Reason"), explain(code, reason, self.language, self.playbook) or "—"),
            (_("Sources"), ", ".join(dict.fromkeys(sources))),
            (_("In no source"), ", ".join(draft.ungrounded if draft else ())),
        )
        return [plain(self._lines(one), DETAIL) for one in fields if one[1]]

    def _standing(self) -> str:
        _ = Translator(self.language)
        owner = person(self.owner, self.playbook) if self.owner else _("nobody")
        facts = [
            _("Received {age}", age=moment(self.case.events[0].at, "{ago}")),
            _("Owner: {who}", who=owner),
        ]
        if self.prepared.expires_at and not self.verdict:
            facts.append(_("Expires {at}", at=moment(self.prepared.expires_at)))
        return " · ".join([*facts, case_link(self.console_url, self.case.id, _("Open in the console"))])

    def _result(self) -> list[Block]:
        _ = Translator(self.language)
        blocks = []
        if verdict := self.verdict:
            line = _(
                "*{verdict}* by {who}, {at}",
                verdict=label(verdicts(_), verdict_kind(self.case, verdict)),
                who="Henshin" if verdict.by == "system" else person(verdict.by, self.playbook),
                at=moment(verdict.at),
            )
            blocks.append(section(markup(f"{line} → {_('Answer by hand')}" if verdict.by_hand else line)))
            blocks += [context(plain(verdict.note, DETAIL))] if verdict.note else []
        settled = self._settled
        if settled and settled.code == "manifest" and self.members.keys() & NEEDS_A_PERSON:
            blocks.append(section(plain(progress(self.members, self.case.summary().recipients, _))))
        elif settled and not self.case.withdrawal and not sent_at_once(settled):
            reason = explain(settled.code, self.case.reason, self.language, self.playbook)
            blocks.append(section(plain(f"{label(states(_), self.case.state)}: {reason}", DETAIL)))
        if self.case.withdrawal and self.case.withdrawal.effect == "cancelled":
            blocks.append(section(markup(_("*Cancelled.* No more of it is sent."))))
        return blocks

    def _choices(self) -> list[str]:
        outcome, verdict = self.prepared.outcome, self.verdict
        if self.case.withdrawal:
            return []
        if verdict:
            sending = verdict.verdict == "approved" and self.case.state in ("working", "scheduled")
            return (
                ["cancel"]
                if sending and (isinstance(outcome, Manifest) or self.case.state == "scheduled")
                else []
            )
        approve = [] if isinstance(outcome, Escalation | Refusal) else ["approve"]
        approve += ["new_template"] if self.newer_template else []
        if not self.case.mail:
            return [*approve, "deny", "assign"]
        if self.case.mail.kind != "human" or not self.case.mail.reply_to:
            return [*approve, "deny", "take_over", "assign"]
        pick = ["pick"] if menu_for(self.case, self.playbook) else []
        revise = ["revise"] if rules.can_revise(self.case) else []
        return [*approve, "edit", *pick, *revise, "deny", "take_over", "assign"]

    def _button(self, name: str) -> Block:
        _ = Translator(self.language)
        outcome = self.prepared.outcome
        text, style, question = "", "", ""
        match name:
            case "approve" if isinstance(outcome, NoReply):
                text = _.context("slack", "Close without a reply")
            case "approve" if self.newer_mail:
                text, style = _("Send all the same"), "danger"
                question = _("Newer mail has come. Have you read it, and is this reply still right?")
            case "new_template":
                text = _("Use the new template")
            case "approve":
                text, style = _("Approve"), "primary"
                if isinstance(outcome, Manifest):
                    question = _.plural(
                        "This mail goes to {n:,} person.", "This mail goes to {n:,} people.", outcome.count
                    )
            case "edit" if isinstance(outcome, Command):
                text = _("Edit")
            case "edit":
                text, style = _("Answer"), "primary"
            case "revise":
                text = _("Ask to revise")
            case "pick":
                text = _("Pick an action")
            case "deny":
                text, style = _("Close") if isinstance(outcome, Escalation | Refusal) else _("Deny"), "danger"
            case "take_over":
                text = _("Take over")
                question = _("The case closes, and you answer from your own mail client.")
            case "assign":
                text = _("Assign to me")
            case "cancel":
                text, question = _("Cancel the send"), _("Mail that has not gone out yet is not sent.")
        shown = (
            (self.newer_mail.id if self.newer_mail else "", self.newer_template) if name == "approve" else ()
        )
        # The digest binds a click to what this card shows, and the rest to its warnings.
        value = " ".join((self.case.id, self.prepared.digest, *shown)).rstrip()
        return button(name, text, value, style=style, question=question, back=_("Back"))
