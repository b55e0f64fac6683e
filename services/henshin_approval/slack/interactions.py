"""Handles what people do in Slack: buttons, forms and the slash command. Only approvers count."""

from contextlib import suppress
from functools import partial
from typing import NamedTuple

from henshin_approval.conversations.actions import ConversationActions
from henshin_approval.conversations.warnings import newer_template, with_current_template
from henshin_approval.labels import codes, explain
from henshin_approval.menu import menu_for, picked
from henshin_approval.refusals import explain_refusal
from henshin_approval.slack.card_sync import CardSync
from henshin_approval.slack.forms import Topic, entered, form
from henshin_approval.slack.people import member_id, person
from henshin_approval.slack.socket import Ack, Payload
from henshin_approval.verdicts import rules
from henshin_approval.verdicts.recorder import VerdictRecorder, raise_if_refused
from henshin_contracts import Answer, Playbook, Received
from henshin_contracts.message import digest as digest_of
from henshin_runtime.app.service import Service
from henshin_runtime.bus.jetstream import BusError
from henshin_runtime.bus.superseded import superseded_by, unanswered_texts
from henshin_runtime.errors import Refused
from henshin_runtime.i18n import Translator
from henshin_runtime.slack.blocks import channel_language, escape, switch_notice
from henshin_runtime.slack.client import Slack
from henshin_runtime.stores.send_controls import StopSwitch
from henshin_runtime.stores.thread_heads import NEWER_MAIL


class Approver(NamedTuple):
    name: str
    language: str

    @property
    def by(self) -> str:
        return f"slack:{self.name}"


def approver(playbook: Playbook, user: str) -> Approver:
    """Raises `Refused` for anyone whom the playbook does not list."""
    for name, one in playbook.approvers.items():
        if one.slack and member_id(one.slack) == user:
            return Approver(name, one.language or channel_language(playbook))
    _ = Translator(channel_language(playbook))
    reason = _(
        "Only approvers can do this. To become one, have your member id {id} added to the playbook.", id=user
    )
    raise Refused("not_approver", reason)


class Interactions:
    def __init__(
        self,
        service: Service,
        recorder: VerdictRecorder,
        conversations: ConversationActions,
        cards: CardSync,
        slack: Slack,
    ) -> None:
        self._conversations, self._cards = conversations, cards
        self._playbooks, self._journal = service.playbooks, service.journal
        self._console_url = service.settings.console_url
        self._switch = StopSwitch(service.bus)
        self._recorder = recorder
        self._slack = slack

    async def button(self, payload: Payload) -> Ack:
        user, action = payload["user"]["id"], payload["actions"][0]
        case, digest, seen, template = (*action.get("value", "").split(" "), "", "", "")[:4]
        try:
            member = approver(self._playbooks.current, user)
            if case:
                await self._recorder.load(case, member.by)
            match action["action_id"]:
                case "approve":
                    if warned := await self._unseen_warning(case, digest, seen, template, payload):
                        return warned
                    await self._recorder.give(case, digest, "approved", member.by, seen=seen)
                case "new_template":
                    command = (await self._recorder.load(case)).command
                    answer = with_current_template(command) if command else None
                    await self._recorder.give(case, digest, "edited", member.by, answer=answer)
                case "take_over":
                    await self._recorder.give(case, digest, "taken_over", member.by)
                case "assign":
                    await self._conversations.assign(case, member.name, member.by)
                case "cancel":
                    await self._recorder.cancel(case, member.by)
                case "was_sent" | "send_again" | "abandon" as resolution:
                    await self._recorder.resolve(case, int(digest), resolution, member.by)
                case "edit" | "pick" | "revise" | "deny" as name:
                    about = await self._topic(case, member)
                    if about.prepared.digest != digest:
                        raise Refused("stale", "The content has changed. Look again.")
                    view = form(name, about, member.language, self._console_url)
                    trigger = payload["trigger_id"]
                    return Ack(then=partial(self._slack.call, "views_open", trigger_id=trigger, view=view))
        except (Refused, BusError) as error:
            return Ack(then=partial(self._tell, payload, await self._why(error, user, case)))
        return Ack()

    async def _topic(self, case_id: str, member: Approver) -> Topic:
        case = await self._recorder.load(case_id, member.by)
        prepared, received = raise_if_refused(rules.open_round(case)), case.latest(Received)
        unanswered = (
            unanswered_texts(received, await superseded_by(self._journal, received)) if received else ()
        )
        return Topic(case, prepared, self._playbooks.current, unanswered)

    async def _for_newer_mail(self, case_id: str, name: str, typed: str, member: Approver) -> Ack | None:
        """The same form for the mail that has superseded the case, if one has."""
        withdrawal = (await self._recorder.load(case_id, member.by)).withdrawal
        if withdrawal is None or withdrawal.effect != "superseded":
            return None
        try:
            about = await self._topic((await self._conversations.find(case_id)).case, member)
        except Refused:
            _ = Translator(member.language)
            raise Refused(
                "", _("The customer has just written again. Submit once more in a moment to see it.")
            ) from None
        return Ack(
            {
                "response_action": "update",
                "view": form(name, about, member.language, self._console_url, typed),
            }
        )

    async def _unseen_warning(
        self, name: str, digest: str, seen: str, template: str, payload: Payload
    ) -> Ack | None:
        """Where the card lacks a warning that applies now, draws it anew instead of approving."""
        case, playbook = await self._recorder.load(name), self._playbooks.current
        if not (case.command and case.open_round and case.open_round.digest == digest) or case.withdrawal:
            return None
        newer, replaced = await self._recorder.newer_mail(case), newer_template(case.command, playbook)
        language = approver(playbook, payload["user"]["id"]).language
        _ = Translator(language)
        if newer and newer.id != seen:
            why = explain(NEWER_MAIL.code, NEWER_MAIL.reason, language)
        elif replaced not in ("", template):
            why = _("Its template has been replaced by {template}.", template=replaced)
        else:
            return None

        async def show() -> None:
            await self._cards.redraw_latest(case.id, digest_of(newer.id if newer else "", replaced)[:8])
            await self._tell(payload, why)

        return Ack(then=show)

    async def _tell(self, payload: Payload, text: str) -> None:
        await self._slack.call(
            "chat_postEphemeral",
            channel=payload["channel"]["id"],
            thread_ts=payload.get("container", {}).get("thread_ts"),
            user=payload["user"]["id"],
            text=escape(text),
        )

    async def form(self, payload: Payload) -> Ack:
        user, view = payload["user"]["id"], payload["view"]
        case, _, digest = view["private_metadata"].partition(" ")
        values = entered(view)
        try:
            member = approver(self._playbooks.current, user)
            if anew := await self._for_newer_mail(case, view["callback_id"], values["text"], member):
                return anew
            by = member.by
            match view["callback_id"]:
                case "pick":
                    menu = menu_for(await self._recorder.load(case, by), self._playbooks.current)
                    answer = picked(
                        values["text"],
                        menu,
                        lambda name: values.get(f"argument.{name}", ""),
                        Translator(member.language),
                    )
                    await self._recorder.give(case, digest, "edited", by, answer=answer)
                case "edit":
                    answer = Answer(text=values["text"])
                    # The form has only the text. The rest stays as the card showed it.
                    if command := (await self._recorder.load(case)).command:
                        kept = {"cc": command.cc, "attachments": command.attachments}
                        answer = answer.model_copy(update=kept | {"subject": command.subject})
                    await self._recorder.give(case, digest, "edited", by, answer=answer)
                case "revise":
                    await self._recorder.give(case, digest, "revise", by, note=values["text"])
                case "deny":
                    by_hand = values.get("next") == "by_hand"
                    await self._recorder.give(
                        case, digest, "denied", by, note=values["text"], by_hand=by_hand
                    )
        except (Refused, BusError) as error:
            # The form stays open, so what was typed is not lost.
            return Ack({"response_action": "errors", "errors": {"text": await self._why(error, user, case)}})
        return Ack()

    async def command(self, payload: Payload) -> Ack:
        user, playbook = payload["user_id"], self._playbooks.current
        wish = payload.get("text", "").strip().lower()
        try:
            member = approver(playbook, user)
            if wish in ("pause", "resume"):
                await self._switch.set(paused=wish == "pause", by=member.by)
                _ = Translator(channel_language(playbook))
                text = switch_notice(person(member.by, playbook), _, paused=wish == "pause")
                return Ack({"response_type": "in_channel", "text": text})
            paused = await self._switch.paused()
        except (Refused, BusError) as error:
            return Ack({"text": escape(await self._why(error, user))})
        _ = Translator(member.language)
        state = switch_notice(person(paused.by, playbook), _, paused=True) if paused else _("Sending is on.")
        return Ack({"text": f"{state} {_('Say `pause` or `resume`.')}"})

    async def _why(self, error: Refused | BusError, user: str, case_id: str = "") -> str:
        try:
            language = approver(self._playbooks.current, user).language
        except Refused as stranger:
            return stranger.reason
        if isinstance(error, BusError):
            return codes(Translator(language))["unavailable"]
        case = None
        with suppress(Refused, BusError):
            case = await self._recorder.load(case_id) if case_id else None
        return explain_refusal(error, case, Translator(language), self._playbooks.current)
