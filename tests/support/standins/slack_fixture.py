"""The `slack` fixture, which a test module imports, and ways to wait for what Henshin posts."""

import pytest

from henshin_approval.slack import router
from henshin_notifier import inbox_alerts
from henshin_runtime.slack import client as adapter
from henshin_runtime.slack import posts
from tests.support.harness import eventually
from tests.support.standins.slack import APPROVER, Slack


@pytest.fixture(name="slack")
async def slack_fixture(henshin, monkeypatch):
    """Configures `henshin` with the approver `mika`. Waits are shortened on both sides."""
    monkeypatch.setattr(posts, "INTERVAL", 0.01)
    monkeypatch.setattr(posts, "SETTLING", 0.2)
    monkeypatch.setattr(adapter, "BACKOFF", (0.2,))
    monkeypatch.setattr(router, "REMINDER_SWEEP", 0.3)
    monkeypatch.setattr(inbox_alerts, "SWEEP", 0.3)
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

    async def nothing_pending():
        for service, _ in henshin.running:
            for name in service.consumers:
                info = await henshin.bus.journal.stream.api("CONSUMER.INFO", of=name)
                if info["num_pending"] or info["num_ack_pending"]:
                    return False
        return True

    await eventually(nothing_pending)
