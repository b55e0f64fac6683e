"""Makes one recipient's command. Every lookup is bound to that recipient's address."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from zoneinfo import ZoneInfo

from henshin_contracts import Choice, Command, Mail, Playbook, Received, Refusal, Snapshot, Window
from henshin_contracts.identity import idempotency_key, message_id
from henshin_contracts.message import Scalar
from henshin_contracts.playbook import Action, template_name
from henshin_executor.prepare.checks import check_fields
from henshin_executor.prepare.quotation import quotes, with_quotation
from henshin_executor.prepare.recipients import Recipient
from henshin_executor.prepare.rendering import as_html, fill_link, render, reply_subject, with_footer
from henshin_runtime.errors import Refused
from henshin_runtime.i18n import stored_reason
from henshin_runtime.playbook.arguments import read_argument
from henshin_runtime.playbook.languages import lacks_language
from henshin_runtime.settings import Settings
from henshin_runtime.signing.links import ACTION_PATH, Links
from henshin_runtime.sources import Sources

BY_HAND = "by_hand"
# Counted from the last moment at which the mail can go out.
LINK_LIFE = timedelta(days=30)


@dataclass(frozen=True)
class RenderRequest:
    """What is to be sent, before it is known to whom."""

    received: Received
    snapshot: Snapshot
    choice: Choice
    version: int
    window: Window
    quote: bool | None = None
    """A person's choice whether to quote the mail."""

    @cached_property
    def playbook(self) -> Playbook:
        """The playbook as it applies to the case's mailbox."""
        return self.snapshot.playbook.at(self.received.mailbox)


def typed(action: Action, values: Mapping[str, Scalar]) -> dict[str, Scalar]:
    """Converts values to their arguments' types.

    Forms and CSV cells give only text. What does not parse stays text, and is refused by name.
    """
    arguments = dict(values)
    for name, value in values.items():
        if isinstance(value, str) and name in action.arguments:
            read = read_argument(action.arguments[name], value)
            arguments[name] = value if read is None else read
    return arguments


class CommandBuilder:
    def __init__(self, settings: Settings, sources: Sources) -> None:
        self._settings = settings
        self._sources = sources

    @cached_property
    def _links(self) -> Links:
        try:
            return Links(self._settings)
        except Refused as refused:
            raise Refused("link_failed", refused.reason) from None

    async def from_template(
        self, request: RenderRequest, to: Recipient, case: str, round: int
    ) -> Command | Refusal:
        """Builds a command from the action's template.

        `case` and `round` are where the command will live: for a manifest, the member's.
        """
        playbook, choice = request.playbook, request.choice
        action = playbook.actions.get(choice.action)
        if action is None:
            return Refusal(code="action_not_permitted", reason=f"The playbook has no action {choice.action}.")
        language = playbook.language_for(to.language)
        if language not in playbook.languages_of(choice.action):
            return Refusal(code="language_missing", reason=lacks_language(choice.action, language))
        if to.row:
            own = typed(action, {name: to.row[name] for name in action.arguments if to.row.get(name)})
            choice = choice.model_copy(update={"arguments": choice.arguments | own})
        if refusal := check_fields(choice, action):
            return refusal
        values: dict[str, object] = dict.fromkeys(action.arguments) | dict(choice.arguments)
        values["mailbox"] = {"name": playbook.mailbox.name, "address": playbook.mailbox.address}
        if choice.draft:
            values["body"] = choice.draft.body
        for variable, lookup in action.lookups.items():
            key = str(choice.arguments.get(lookup.by)) if lookup.by else None
            rows = await self._sources.owned_by(playbook.sources[lookup.source], to.address, key)
            if not rows:
                what = f"{lookup.by} {key}" if lookup.by else "row"
                return Refusal(
                    code="not_found", reason=f"{lookup.source} has no {what} for the recipient's address."
                )
            replying = isinstance(request.received.trigger, Mail)
            if replying and key is None and any(row != rows[0] for row in rows):
                reason = stored_reason(
                    "{source} has {count} rows for the recipient's address, so a person must choose.",
                    source=lookup.source,
                    count=len(rows),
                )
                return Refusal(code="several_rows", reason=reason)
            values[variable] = rows[0]
        link = unsubscribe = ""
        if action.link:
            target = fill_link(action.link, {"case": case} | values)
            if isinstance(target, Refusal):
                return target
            values["link"] = link = self._links.action(case, target, request.window.not_after + LINK_LIFE)
        if action.promotional:
            values["unsubscribe"] = unsubscribe = self._links.unsubscribe(case, to.address)
        template = template_name(choice.action, request.version, language)
        rendered = render(request.snapshot, template, values, to.name, playbook.mailbox)
        if isinstance(rendered, Refusal):
            return rendered
        return _command(request, to, case, round, choice, template, *rendered, link, unsubscribe)

    def by_hand(
        self, request: RenderRequest, to: Recipient, round: int, subject: str, text: str, *, promotional: bool
    ) -> Command | Refusal:
        case = request.received.case
        unsubscribe = self._links.unsubscribe(case, to.address) if promotional else ""
        link = self._link_in(text)
        return _command(request, to, case, round, request.choice, BY_HAND, subject, text, link, unsubscribe)

    def _link_in(self, text: str) -> str:
        """Finds the action link in a text, so that an edited text keeps its button."""
        start = f"{self._settings.public_url}{ACTION_PATH}/"
        return next((word for word in text.split() if word.startswith(start)), "")


def _command(
    request: RenderRequest,
    to: Recipient,
    case: str,
    round: int,
    choice: Choice,
    template: str,
    subject: str,
    text: str,
    link: str,
    unsubscribe: str,
) -> Command | Refusal:
    received, playbook = request.received, request.playbook
    if received.mailbox not in request.snapshot.playbook.all_mailboxes:
        reason = stored_reason(
            "The playbook has no mailbox {name}. Move the conversation.", name=received.mailbox
        )
        return Refusal(code="mailbox_missing", reason=reason)
    mail = received.trigger if isinstance(received.trigger, Mail) else None
    if mail:
        subject = reply_subject((mail.forward.subject if mail.forward else mail.subject) or subject)
    elif not subject:
        advice = "Give one." if template == BY_HAND else f"Start {template} with a line `Subject: ...`."
        return Refusal(code="subject_missing", reason=f"A mail that is no reply needs a subject. {advice}")
    key = idempotency_key(case, round, received.trace_id)
    language = playbook.language_for(to.language)
    text = with_footer(text, unsubscribe, language)
    if mail and quotes(request.quote, mail, playbook.actions.get(choice.action)):
        arrived = received.arrival.astimezone(ZoneInfo(playbook.mailbox.timezone))
        text = with_quotation(text, mail, arrived, language)
    chain = (*(mail.references or [mail.in_reply_to]), mail.message_id) if mail else ()
    return Command(
        action=choice.action,
        arguments=choice.arguments,
        template=template,
        language=language,
        sender=playbook.mailbox.address,
        sender_name=playbook.mailbox.name,
        to=to.address,
        subject=subject,
        text=text,
        html=as_html(text, language, link, unsubscribe),
        message_id=message_id(key, playbook.mailbox.address),
        in_reply_to=mail.message_id if mail else "",
        references=tuple(filter(None, chain)),
        automatic=template != BY_HAND,
        promotional=bool(unsubscribe),
        unsubscribe_url=unsubscribe,
        window=request.window,
        idempotency_key=key,
        trace_id=received.trace_id,
    )
