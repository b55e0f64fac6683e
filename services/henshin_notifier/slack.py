"""Posts results to Slack: in the card's thread, and in the channel too where a person must act."""

from contextlib import suppress
from datetime import datetime

from pydantic import AwareDatetime

from henshin_contracts import (
    Case,
    Member,
    Notified,
    Observed,
    Parked,
    Prepared,
    Received,
    Resolved,
    Retried,
    Settled,
)
from henshin_contracts.message import Message
from henshin_contracts.playbook import MAIN_MAILBOX
from henshin_contracts.transitions import WITHDRAWALS, about_cc
from henshin_notifier.notices import Notice, notice_of
from henshin_runtime.app.service import Service
from henshin_runtime.bus.moves import after_moves
from henshin_runtime.errors import Refused
from henshin_runtime.i18n import Translator, translate_reason
from henshin_runtime.i18n.reasons import in_zone
from henshin_runtime.slack.blocks import (
    Block,
    case_link,
    channel_language,
    context,
    escape,
    markup,
    moment,
    plain,
    section,
    switch_notice,
)
from henshin_runtime.slack.client import Slack
from henshin_runtime.slack.posts import WHERE, Place, Post, Posts, left_to_next_sweep
from henshin_runtime.slack.resolutions import resolution_buttons
from henshin_runtime.stores.inbox_health import inbox_outage
from henshin_runtime.stores.send_controls import StopSwitch
from henshin_runtime.stores.smtp_health import SmtpHealth


def headlines(_: Translator) -> dict[str, str]:
    """The results that Slack is told of."""
    return {
        "sent": _("Sent."),
        "failed": _("Not sent: the delivery failed."),
        "withheld": _("Not sent: it was held back."),
        "unknown": _("It is not known whether this was sent."),
        "bounced": _("The mail bounced."),
        "cc_bounced": _("The copy to somebody on Cc bounced."),
        "complained": _("The recipient reported the mail as spam."),
        "late_result": _("The mail server answered late."),
        "parked": _("A step could not be completed."),
        "inbox_down": _("The inbox has stopped answering."),
        "inbox_back": _("The inbox answers again."),
        "sending_down": _("Mail cannot be sent. Approved mail waits, and is tried again."),
        "sending_back": _("Sending is no longer held."),
        "store_low": _("The bus's store is over 80% full."),
        "store_full": _("The bus's store is full. All mail waits until there is room."),
        "store_ok": _("The bus's store has room again."),
    }


class Since(Message):
    at: AwareDatetime


def _in_doubt(case: Case, settled: Settled) -> bool:
    """The attempt still waits for a person's answer."""
    return case.latest(Settled) == settled and case.state in ("failed", "delivery_unknown")


def _about(case: Case) -> Block:
    summary = case.summary()
    return context(plain(" · ".join(filter(None, (summary.address, summary.subject))), 400))


class Channel:
    def __init__(self, service: Service, slack: Slack) -> None:
        self._bus = service.bus
        self._journal = service.journal
        self._playbooks = service.playbooks
        self._console_url = service.settings.console_url
        self._posts = Posts(slack, service.bus)
        self._switch = StopSwitch(service.bus)
        self._started = Since(at=service.clock.now())

    async def report(self, event: Settled | Observed | Parked) -> None:
        notice = notice_of(event)
        if notice is None or notice.result not in headlines(self._translator):
            return
        urgent = await self._needs_a_person(event)
        # A message can be parked because its case cannot be read.
        received = None if isinstance(event, Parked) else await self._journal.read(Received, event.case)
        member = received.trigger if received and isinstance(received.trigger, Member) else None
        if member and not urgent:
            return
        card = None
        if member:
            card = await self._posts.made(member.parent, f"card-{member.round}")
        elif received:
            round = event.round if isinstance(event, Settled) else await self._last_round(event.case)
            card = await self._posts.made(event.case, f"card-{round}")
        # The customer went without an answer, or objects: news, unless it is from before Slack.
        setback = notice.result in ("bounced", "complained") and event.at >= await self.switched_on()
        if isinstance(event, Observed) and event.effect == "bounced":
            case = await self._journal.load(event.case)
            if case and about_cc(event, case.latest(Prepared)):
                notice, setback = notice.model_copy(update={"result": "cc_bounced"}), False
        # The channel was told that nobody knows, so it is told how that ended.
        doubt = await self._doubt_before(event)
        if card or urgent or setback or doubt:
            mailbox = (await after_moves(self._journal, received)).mailbox if received else MAIN_MAILBOX
            home = self._posts.home_of(self._playbooks.current, mailbox)
            place = Place.under(card) if card and card.reference["channel"] == home.channel else home
            post = self._post(event, notice, urgent or setback or bool(doubt))
            if post.broadcast and received and (case := await self._journal.load(event.case)):
                post.blocks.append(_about(case))
            # A card has the buttons itself, and keeps them true.
            if urgent and isinstance(event, Settled) and (member or not card):
                post.blocks.append(resolution_buttons(event, self._translator))
            # A manifest can fail for thousands, and that must not bury the channel's cards.
            await self._posts.post(
                event.case, notice.what, place, post._replace(broadcast=post.broadcast and not member)
            )

    async def _doubt_before(self, event: Settled | Observed | Parked) -> Notified | None:
        """The alert about the attempt before this result, unless a person has answered that."""
        if not isinstance(event, Settled) or event.attempt == 1:
            return None
        alert = await self._journal.read(Notified, event.case, f"settled-{event.attempt - 1}-{WHERE}")
        return (
            None
            if alert is None or await self._journal.read(Resolved, event.case, event.attempt - 1)
            else alert
        )

    async def resolved(self, resolved: Resolved) -> None:
        """Puts a person's answer in the place of the alert, and of its buttons."""
        alert = await self._journal.read(Notified, resolved.case, f"settled-{resolved.attempt}-{WHERE}")
        case = await self._journal.load(resolved.case) if alert else None
        what = f"resolved-{resolved.attempt}"
        if alert is None or case is None or await self._journal.read(Notified, case.id, f"{what}-{WHERE}"):
            return
        _, who = self._translator, self._person(resolved.by)
        text = {
            "was_sent": _("{who} confirmed that it was sent.", who=who),
            "send_again": _("{who} asked to send it again.", who=who),
            "abandon": _("{who} abandoned it. It is not sent again.", who=who),
        }[resolved.resolution]
        reference = alert.reference
        post = Post(text, [section(markup(f"{text} {case_link(self._console_url, case.id)}")), _about(case)])
        with suppress(Refused):
            await self._posts.slack.call(
                "chat_update", channel=reference["channel"], ts=reference["ts"], text=text, blocks=post.blocks
            )
        await self._posts.post(
            case.id, what, Place.under(alert), post._replace(broadcast=case.mail is not None)
        )

    async def tell_of_pause(self) -> None:
        """Slack's own command answers in the channel, so only a change from elsewhere is posted."""
        switch, told = await self._switch.last_set(), self._bus.bucket("cursors", Since)
        if (
            switch is None
            or switch.at <= (await told.get("switch-told") or Since(at=await self.switched_on())).at
        ):
            return
        if not switch.by.startswith("slack:"):
            _, playbook = self._translator, self._playbooks.current
            text = switch_notice(self._person(switch.by), _, paused=switch.paused)
            untold = {self._posts.home_of(playbook, mailbox) for mailbox in playbook.all_mailboxes}
            for place in list(untold):
                with left_to_next_sweep():
                    what = f"switch-{switch.at.timestamp()}-{place.channel}"
                    await self._posts.announce(what, Post(text, [section(markup(text))]), place)
                    untold.remove(place)
            if untold:
                return
        await told.put("switch-told", Since(at=switch.at))

    async def alert(self, notice: Notice) -> None:
        _, playbook, mailbox = self._translator, self._playbooks.current, notice.mailbox or MAIN_MAILBOX
        headline, health = headlines(_)[notice.result], SmtpHealth(self._bus, mailbox)
        blocks = [section(markup(f"*{headline}* {moment(notice.at)}"))]
        details = [playbook.at(mailbox).mailbox.address] if playbook.mailboxes else []
        about: tuple[str, ...] = ()
        if notice.result == "inbox_down" and (outage := await inbox_outage(self._bus, mailbox)):
            details.append(outage.reason)
        if notice.result == "sending_down" and (held := await health.outage()):
            # The server's words can quote the recipient, so erasing that case deletes the post.
            details, about = [*details, translate_reason(await health.reason(held), _.language)], (held.case,)
        blocks += [context(plain(detail)) for detail in details]
        place = self._posts.home_of(playbook, mailbox)
        await self._posts.announce(notice.what, Post(headline, blocks), place, about=about)

    async def store_alert(self, notice: Notice) -> None:
        _ = self._translator
        headline = headlines(_)[notice.result]
        blocks = [section(markup(f"*{headline}* {await self._bus.room.usage()}"))]
        if notice.result != "store_ok":
            blocks.append(context(plain(_("`henshin doctor` says what to do."))))
        await self._posts.announce_unclaimed(notice.what, Post(headline, blocks))

    @property
    def _translator(self) -> Translator:
        return Translator(channel_language(self._playbooks.current))

    def _person(self, by: str) -> str:
        name = by.rpartition(":")[2]
        approver = self._playbooks.current.approvers.get(name)
        return escape((approver and approver.name) or name)

    def _post(self, event: Settled | Observed | Parked, notice: Notice, loud: bool) -> Post:
        _ = self._translator
        headline = headlines(_)[notice.result]
        link = case_link(self._console_url, event.case, _("Open in the console"))
        blocks = [section(markup(f"*{headline}* {link}" if loud else headline))]
        if isinstance(event, Observed):
            detail = " ".join(
                str(event.detail[name]) for name in ("recipient", "status") if name in event.detail
            )
            if event.detail.get("result") == "sent":
                detail = translate_reason("The mail server accepted it, late.", _.language)
        elif isinstance(event, Parked):
            detail = f"{event.consumer}: {event.reason}"
        else:
            detail = translate_reason(
                in_zone(event.reason, self._playbooks.current.mailbox.timezone), _.language
            )
        if detail and (notice.result != "sent" or notice.code == "manifest"):
            blocks.append(context(plain(detail, 1000)))
        return Post(headline, blocks, broadcast=loud)

    async def _needs_a_person(self, event: Settled | Observed | Parked) -> bool:
        if isinstance(event, Parked):
            return await self._journal.read(Retried, event.case, event.slot) is None
        if isinstance(event, Observed) or event.result == "sent" or event.code in WITHDRAWALS:
            return False
        case = await self._journal.load(event.case)
        return case is not None and _in_doubt(case, event)

    async def _last_round(self, case: str) -> int:
        round = 1
        while await self._journal.read(Prepared, case, round + 1):
            round += 1
        return round

    async def switched_on(self) -> datetime:
        """When Slack was first used. Call it at the start, so that it is recorded."""
        bucket = self._bus.bucket("cursors", Since)
        return (await bucket.change("slack-since", lambda old: old or self._started) or self._started).at
