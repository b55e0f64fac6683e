import asyncio

import pytest
from aiohttp import web

from henshin_contracts import Notified, Observed, Received, Signal
from henshin_runtime.stores.inbox_health import note_inbox
from henshin_runtime.stores.send_controls import StopSwitch
from henshin_runtime.telemetry.tracing import event_envelope
from tests.support.harness import eventually, mail
from tests.support.standins.slack import buttons
from tests.support.standins.slack_fixture import (
    card,
    idle,
    slack_fixture,  # noqa: F401
)
from tests.support.standins.slack_rules import live, shown
from tests.support.standins.smtp import DROP, SmtpServer


class Endpoint:
    status = 204

    def __init__(self):
        self.tries, self.notices = 0, []

    async def take(self, request):
        self.tries += 1
        if self.status < 300:
            self.notices.append(await request.json() | {"key": request.headers["Idempotency-Key"]})
        return web.Response(status=self.status, headers={"Retry-After": "1"})

    def results(self):
        return [notice["result"] for notice in self.notices]


@pytest.fixture
async def endpoint(henshin):
    endpoint, app = Endpoint(), web.Application()
    app.router.add_post("/s3cret", endpoint.take)
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    henshin.env["HENSHIN_NOTIFY_URL"] = f"http://127.0.0.1:{runner.addresses[0][1]}/s3cret"
    yield endpoint
    await runner.cleanup()


def saying(slack, words):
    return [one for one in slack.messages if words in one["text"]]


async def test_slack_and_the_webhook_each_go_on_while_the_other_is_down(henshin, slack, endpoint):
    endpoint.status = 503
    await henshin.start()
    case = await henshin.waiting()
    posted = await card(slack, case.id)
    await henshin.give(case)
    await eventually(lambda: slack.thread(posted) and endpoint.tries)

    slack.outage, endpoint.status = 500, 204
    await henshin.bus.journal.append(
        Observed(**event_envelope(case.id), effect="bounced", detail={"why": "<!here>"})
    )
    await eventually(lambda: sorted(endpoint.results()) == ["bounced", "sent"])
    (sent,) = [notice for notice in endpoint.notices if notice["result"] == "sent"]
    assert (sent["key"], sent["trace_id"]) == (f"{case.id}.settled-1", case.trace_id)
    assert "example.org" not in str(endpoint.notices)

    slack.outage = None
    (bounce,) = await eventually(lambda: saying(slack, "bounced"))
    assert (bounce["thread_ts"], bounce["reply_broadcast"]) == (posted["ts"], True)
    assert "!here" not in live(bounce)
    await idle(henshin)
    assert (len(endpoint.notices), len(slack.messages), slack.rejected) == (2, 3, [])


async def test_failures_parked_messages_and_a_silent_inbox_are_reported(henshin, slack, endpoint, outbox):
    henshin.use_timings(inbox_alert_after=0)
    outbox.api.put("/chaos", json={"Recipient": {"ErrorCode": 550, "Probability": 100}})
    endpoint.status = 404
    await henshin.start()
    await henshin.start("notifier")
    case = await henshin.waiting(mail())
    posted = await card(slack, case.id)
    await henshin.give(case)
    (failure,) = await eventually(lambda: saying(slack, "Not sent"))
    assert (failure["thread_ts"], failure["reply_broadcast"]) == (posted["ts"], True)
    assert "550" in shown(failure)
    (parked,) = await eventually(lambda: saying(slack, "could not be completed"))
    assert "HENSHIN_NOTIFY_URL answered 404" in shown(parked)
    assert "s3cret" not in shown(parked)

    endpoint.status = 204
    await note_inbox(henshin.bus, "The IMAP server did not answer.")
    (down,) = await eventually(
        lambda: "inbox_down" in endpoint.results() and saying(slack, "stopped answering")
    )
    assert "IMAP server" in shown(down)
    await note_inbox(henshin.bus, "")
    await eventually(lambda: "inbox_back" in endpoint.results() and saying(slack, "answers again"))
    assert len(saying(slack, "inbox")) == 2


async def test_a_japanese_channel_gets_the_reason_and_an_unknown_result_in_japanese(henshin, slack):
    henshin.edit_playbook('name = "Mika"', 'name = "Mika"\nlanguage = "ja"')
    async with SmtpServer() as smtp:
        smtp.script("end", DROP)
        henshin.env |= {"HENSHIN_SMTP_URL": smtp.url, "HENSHIN_SENT_URL": ""}
        await henshin.start()
        case = await henshin.waiting()
        posted = await card(slack, case.id)
        assert "send_opening_hours の例文に似ています。" in shown(posted)
        await henshin.give(case)
        (doubt,) = await eventually(lambda: slack.thread(posted))
    assert (doubt["text"], doubt["reply_broadcast"]) == ("送信されたかどうか不明です。", True)
    assert f"/cases/{case.id}" in live(doubt)
    assert "自動では再送信しません" in shown(doubt)


async def test_a_manifest_has_one_card_and_one_result_and_can_be_cancelled(henshin, slack, outbox):
    henshin.edit_playbook(
        "[actions.send_opening_hours]", '[actions.send_opening_hours]\nscopes = ["sender", "segment"]'
    )
    henshin.edit_playbook(new='[segments.everyone]\nsource = "customers"')
    henshin.edit_playbook(new='[triggers.news]\nactions = ["send_opening_hours"]\nsegment = "everyone"')
    henshin.edit_playbook("sends_per_hour = 5000", "sends_per_hour = 5000\nbulk_sends_per_hour = 500000")
    await henshin.start()

    async def approved(case):
        await henshin.bus.journal.append(
            Received(**event_envelope(case), trigger=Signal(name="news", event_id=case))
        )
        posted = await card(slack, case)
        assert "Mail to 4 people" in shown(posted)
        assert "Sample 2" in shown(posted)
        await slack.click(posted, "approve")
        return posted

    first = await approved("a" * 20)
    await henshin.reaches("a" * 20, "sent")
    await eventually(lambda: not buttons(first) and slack.thread(first))
    await idle(henshin)
    assert slack.messages == [first, *saying(slack, "Sent.")[:1]]

    await StopSwitch(henshin.bus).set(paused=True, by="test")
    second = await approved("b" * 20)
    await eventually(lambda: [one["action_id"] for one in buttons(second)] == ["cancel"])
    await asyncio.gather(slack.click(second, "cancel"), henshin.reaches("b" * 20, "closed"))
    await eventually(lambda: henshin.bus.journal.read(Notified, "b" * 20, "redrawn-1-cancelled-slack"))
    assert ("Cancelled" in shown(second), buttons(second)) == (True, [])
    assert (len(outbox.messages()), slack.rejected) == (4, [])
