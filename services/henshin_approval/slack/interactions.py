"""What people do in Slack: buttons, forms and the slash command. Only approvers count."""

from functools import partial
from typing import NamedTuple

from henshin_approval.labels import codes, explain
from henshin_approval.slack.forms import entered, form
from henshin_approval.slack.people import member_id, person
from henshin_approval.slack.socket import Ack, Payload
from henshin_approval.verdicts import rules
from henshin_approval.verdicts.recorder import VerdictRecorder, raise_if_refused
from henshin_contracts import Answer, Playbook
from henshin_runtime.app.service import Service
from henshin_runtime.bus.jetstream import BusError
from henshin_runtime.errors import Refused
from henshin_runtime.i18n import Translator
from henshin_runtime.slack.blocks import channel_language, escape
from henshin_runtime.slack.client import Slack
from henshin_runtime.stores.send_controls import StopSwitch


class Member(NamedTuple):
    name: str
    language: str

    @property
    def by(self) -> str:
        return f"slack:{self.name}"


def approver(playbook: Playbook, user: str) -> Member:
    """Raises `Refused` for anyone whom the playbook does not list."""
    for name, one in playbook.approvers.items():
        if one.slack and member_id(one.slack) == user:
            return Member(name, one.language or channel_language(playbook))
    _ = Translator(channel_language(playbook))
    reason = _(
        "Only approvers can do this. To become one, have your member id {id} added to the playbook.", id=user
    )
    raise Refused("not_approver", reason)


class Clicks:
    def __init__(self, service: Service, recorder: VerdictRecorder, slack: Slack) -> None:
        self._playbooks = service.playbooks
        self._console_url = service.settings.console_url
        self._switch = StopSwitch(service.bus)
        self._recorder = recorder
        self._slack = slack

    async def button(self, payload: Payload) -> Ack:
        user, action = payload["user"]["id"], payload["actions"][0]
        case, _, digest = action.get("value", "").partition(" ")
        try:
            member = approver(self._playbooks.current, user)
            match action["action_id"]:
                case "approve":
                    await self._recorder.give(case, digest, "approved", member.by)
                case "take_over":
                    await self._recorder.give(case, digest, "taken_over", member.by)
                case "assign":
                    await self._recorder.assign(case, member.name, member.by)
                case "cancel":
                    await self._recorder.cancel(case, member.by)
                case "edit" | "revise" | "deny" as name:
                    loaded = await self._recorder.load(case)
                    prepared = raise_if_refused(rules.open_round(loaded))
                    if prepared.digest != digest:
                        raise Refused("stale", "The content has changed. Look again.")
                    view = form(name, loaded, prepared, member.language, self._console_url)
                    trigger = payload["trigger_id"]
                    return Ack(then=partial(self._slack.call, "views_open", trigger_id=trigger, view=view))
        except (Refused, BusError) as error:
            tell = partial(
                self._slack.call,
                "chat_postEphemeral",
                channel=payload["channel"]["id"],
                thread_ts=payload.get("container", {}).get("thread_ts"),
                user=user,
                text=escape(self._why(error, user)),
            )
            return Ack(then=tell)
        return Ack()

    async def form(self, payload: Payload) -> Ack:
        user, view = payload["user"]["id"], payload["view"]
        case, _, digest = view["private_metadata"].partition(" ")
        values = entered(view)
        try:
            by = approver(self._playbooks.current, user).by
            match view["callback_id"]:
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
            return Ack({"response_action": "errors", "errors": {"text": self._why(error, user)}})
        return Ack()

    async def command(self, payload: Payload) -> Ack:
        user, playbook = payload["user_id"], self._playbooks.current
        wish = payload.get("text", "").strip().lower()
        try:
            member = approver(playbook, user)
            if wish in ("pause", "resume"):
                await self._switch.set(paused=wish == "pause", by=member.by)
                _, who = Translator(channel_language(playbook)), person(member.by, playbook)
                if wish == "pause":
                    text = _("Sending is paused by {who}.", who=who)
                else:
                    text = _("{who} resumed sending.", who=who)
                return Ack({"response_type": "in_channel", "text": text})
            paused = await self._switch.paused()
        except (Refused, BusError) as error:
            return Ack({"text": escape(self._why(error, user))})
        who = person(paused.by, playbook) if paused else ""
        _ = Translator(member.language)
        state = _("Sending is paused by {who}.", who=who) if paused else _("Sending is on.")
        return Ack({"text": f"{state} {_('Say `pause` or `resume`.')}"})

    def _why(self, error: Refused | BusError, user: str) -> str:
        try:
            language = approver(self._playbooks.current, user).language
        except Refused as stranger:
            return stranger.reason
        if isinstance(error, BusError):
            return codes(Translator(language))["unavailable"]
        return explain(error.code, error.reason, language)
