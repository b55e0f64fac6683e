"""A round as a card. The budgets below keep the largest one under Slack's limit for a whole message."""

from dataclasses import dataclass

from henshin_approval.i18n import FLAGS, VERDICTS, explain
from henshin_approval.slack.phrases import person, say
from henshin_contracts import (
    Case,
    Command,
    Decided,
    Escalation,
    Manifest,
    NoReply,
    Playbook,
    Prepared,
    Received,
    Refusal,
    Reviewed,
    Signal,
)
from henshin_runtime.i18n import word
from henshin_runtime.slack.blocks import (
    Block,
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

BODY = 2500
HEAD = 600
DETAIL = 400
SAMPLES = 3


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

    @property
    def language(self) -> str:
        return channel_language(self.playbook)

    @property
    def verdict(self) -> Reviewed | None:
        return next((one for one in self.case.all(Reviewed) if one.round == self.prepared.round), None)

    def post(self) -> Post:
        outcome = self.prepared.outcome
        kind = "escalation" if isinstance(outcome, Refusal) else outcome.type
        title = self._say(kind, count=getattr(outcome, "count", 0))
        blocks: list[Block] = [{"type": "header", "text": plain(title, 150)}]
        if flags := [word(FLAGS, flag, self.language) for flag in self.prepared.flags]:
            blocks.append(section(plain("\n".join(f"⚠ {flag}" for flag in flags), 2 * DETAIL)))
        for part in self.parts():
            blocks += [context(markup(f"*{part.title}*"), plain(part.head, HEAD))]
            blocks += [section(plain(part.body, part.limit))]
            blocks += [context(plain(self._say("cut")))] if part.cut else []
            blocks += [{"type": "divider"}]
        blocks += [context(*self._details()), context(markup(self._standing())), *self._result()]
        if buttons := [self._button(name) for name in self._choices()]:
            blocks.append({"type": "actions", "block_id": "verdicts", "elements": buttons})
        return Post(f"{title} ({self.case.id[:8]})", blocks)

    def parts(self) -> list[Part]:
        received, outcome = self.case.latest(Received), self.prepared.outcome
        parts = []
        if mail := self.case.mail:
            head = self._lines(
                # The address first: a display name can be made to look like one.
                ("from", f"{mail.from_address} ({mail.from_name})" if mail.from_name else mail.from_address),
                ("subject", mail.subject),
                ("others", ", ".join(mail.others)),
                ("attached", ", ".join(one.name for one in mail.attachments)),
            )
            earlier = received.unanswered if received else ()
            text = "\n\n".join([mail.text, *(f"[{self._say('earlier')}]\n{one}" for one in earlier)])
            parts.append(Part("mail", self._say("mail"), head, text))
        elif received and isinstance(signal := received.trigger, Signal) and signal.fields:
            fields = "\n".join(f"{name}: {value}" for name, value in signal.fields.items())
            parts.append(Part("trigger", self._say("trigger"), signal.name, fields, DETAIL))
        if isinstance(outcome, Command):
            parts.append(Part("reply", self._say("reply"), self._head(outcome), outcome.text))
        if isinstance(outcome, Manifest):
            for number, sample in enumerate(outcome.samples[:SAMPLES], 1):
                title = self._say("sample", number=number)
                parts.append(Part(f"sample{number}", title, self._head(sample), sample.text, BODY // 2))
        return parts

    def _say(self, key: str, **values: object) -> str:
        return say(key, self.language, **values)

    def _lines(self, *fields: tuple[str, str]) -> str:
        return "\n".join(f"{self._say(key)}: {' '.join(value.split())}" for key, value in fields if value)

    def _head(self, command: Command) -> str:
        return self._lines(
            ("to", f"{command.to}, Cc: {', '.join(command.cc)}" if command.cc else command.to),
            ("subject", command.subject),
            ("attached", ", ".join(one.name for one in command.attachments)),
        )

    def _details(self) -> list[Block]:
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
        sources += [call.tool for call in decided.deliberation.tool_calls] if decided else []
        fields = (
            ("action", action),
            ("reason", explain(code, reason, self.language) or "—"),
            ("sources", ", ".join(dict.fromkeys(sources))),
            ("ungrounded", ", ".join(draft.ungrounded if draft else ())),
        )
        return [plain(self._lines(field), DETAIL) for field in fields if field[1]]

    def _standing(self) -> str:
        owner = person(self.owner, self.playbook) if self.owner else self._say("nobody")
        facts = [
            self._say("received", age=moment(self.case.events[0].at, "{ago}")),
            self._say("owner", who=owner),
        ]
        if self.prepared.expires_at and not self.verdict:
            facts.append(self._say("deadline", at=moment(self.prepared.expires_at)))
        return " · ".join([*facts, case_link(self.console_url, self.case.id, self._say("open"))])

    def _result(self) -> list[Block]:
        blocks = []
        if verdict := self.verdict:
            line = self._say(
                "decided",
                verdict=word(VERDICTS, verdict.verdict, self.language),
                who="Henshin" if verdict.by == "system" else person(verdict.by, self.playbook),
                at=moment(verdict.at),
            )
            blocks.append(section(markup(f"{line} → {self._say('by_hand')}" if verdict.by_hand else line)))
            blocks += [context(plain(verdict.note, DETAIL))] if verdict.note else []
        if self.case.withdrawal and self.case.withdrawal.effect == "cancelled":
            blocks.append(section(markup(self._say("cancelled"))))
        return blocks

    def _choices(self) -> list[str]:
        outcome, verdict = self.prepared.outcome, self.verdict
        if self.case.withdrawal:
            return []
        if verdict:
            sending = verdict.verdict == "approved" and self.case.state in ("working", "scheduled")
            return ["cancel"] if isinstance(outcome, Manifest) and sending else []
        approve = [] if isinstance(outcome, Escalation | Refusal) else ["approve"]
        if not self.case.mail:
            return [*approve, "deny", "assign"]
        return [*approve, "edit", "revise", "deny", "take_over", "assign"]

    def _button(self, name: str) -> Block:
        outcome = self.prepared.outcome
        label = name
        if name == "approve" and isinstance(outcome, NoReply):
            label = "approve_no_reply"
        elif name == "edit" and not isinstance(outcome, Command):
            label = "answer"
        button = {
            "type": "button",
            "action_id": name,
            "text": plain(self._say(label), 75),
            # The digest binds a click to what this card shows.
            "value": f"{self.case.id} {self.prepared.digest}",
        }
        if style := {"approve": "primary", "answer": "primary", "deny": "danger"}.get(label):
            button["style"] = style
        if name in ("take_over", "cancel") or (name == "approve" and isinstance(outcome, Manifest)):
            button["confirm"] = {
                "title": plain(self._say(label)),
                "text": plain(self._say(f"confirm_{name}", count=getattr(outcome, "count", 0))),
                "confirm": plain(self._say(label)),
                "deny": plain(self._say("back")),
            }
        return button
