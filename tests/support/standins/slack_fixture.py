"""The `slack` fixture, which a test module imports, and ways to wait for what Henshin posts."""

import pytest

from tests.support.harness import eventually
from tests.support.standins.slack import APPROVER, Slack


@pytest.fixture(name="slack")
async def slack_fixture(henshin, monkeypatch, use_timings):
    """Configures `henshin` with the approver `mika`. Waits are shortened on both sides."""
    quick = {"slack_post_interval": 0.01, "slack_settling": 0.2, "slack_backoff": (0.2,)}
    use_timings(**quick)
    henshin.use_timings(**quick, reminder_sweep=0.3, inbox_alert_sweep=0.3)
    for name in ("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"):
        monkeypatch.delenv(name, raising=False)
    async with Slack(posts_per_second=1000, deadline=30) as slack:
        henshin.env |= slack.env
        henshin.edit_playbook(new=f'[approvers.mika]\nname = "Mika"\nslack = "{APPROVER}"')
        yield slack
    await henshin.stop()


def named(slack, case, what):
    return [
        m for m in slack.messages if m.get("metadata", {}).get("event_payload") == {"name": f"{case}-{what}"}
    ]


async def card(slack, case, round=1):
    (found,) = await eventually(lambda: named(slack, case, f"card-{round}"))
    return found


async def opened(slack, message, action):
    before = len(slack.views)
    await slack.click(message, action)
    return (await eventually(lambda: slack.views[before:]))[0]


async def idle(henshin):
    """Every consumer has handled all that there is."""

    stream = henshin.bus.journal.stream

    async def last_sequence():
        return (await stream.api("STREAM.INFO"))["state"]["last_seq"]

    async def nothing_pending():
        before = await last_sequence()
        for service, _ in henshin.running:
            for name in service.consumers:
                info = await stream.api("CONSUMER.INFO", of=name)
                if info["num_pending"] or info["num_ack_pending"]:
                    return False
        # A later consumer may have written for an earlier one meanwhile.
        return await last_sequence() == before

    await eventually(nothing_pending)
