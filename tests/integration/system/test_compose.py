"""docker-compose.yml, with two mailboxes on Dovecot, each service under its own NATS user."""

import re
import shutil

import pytest

from henshin_cli.sample import SAMPLE
from henshin_contracts.subjects import SERVICES
from tests.support.compose import IMAGE_ENVIRONMENT, Containers, resolved
from tests.support.harness import ROOT, eventually, mail
from tests.support.standins.gemini import Gemini
from tests.support.standins.slack import Slack
from tests.support.standins.smtp import SmtpServer

# The image and the file fix these, or they are for Compose alone.
FIXED = {"HENSHIN_NATS_URL", "HENSHIN_PREFIX", "HENSHIN_SAMPLE_MAIL", *IMAGE_ENVIRONMENT}


def test_every_setting_in_the_manual_reaches_a_service_and_only_the_right_ones(tmp_path):
    manual = "\n".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    named = (
        set(re.findall(r"\b(?:HENSHIN|SLACK|GEMINI|GOOGLE|ANTHROPIC|OPENAI|AWS)_[A-Z_]*[A-Z]\b", manual))
        - FIXED
    )
    files = {"mailboxes": {}, "sources": {}, "": {}}
    for name in named:
        file = "sources" if "_SOURCE_" in name else "mailboxes" if "_BILLING_" in name else ""
        files[file][name] = f"/{name}"
    services = resolved(tmp_path, **files)
    reached = {
        name: {key for key, one in services.items() if one.get("environment", {}).get(name)} for name in named
    }
    assert [name for name in named if not reached[name] & set(SERVICES)] == ["HENSHIN_REPLICAS"]
    assert {name for name in named if "setup" not in reached[name]} == {
        "HENSHIN_JAEGER_URL",
        "HENSHIN_NOTIFY_URL",
        "HENSHIN_WEBHOOK_SECRET",
    }
    assert reached["HENSHIN_BILLING_SMTP_URL"] == {"setup", "ingest", "executor"}
    assert reached["HENSHIN_SOURCE_SHOP"] == {"setup", "decision-agent", "executor"}


def test_the_image_has_every_provider():
    locked = set(re.findall(r"(?m)^([\w-]+)==", (ROOT / "infra/deploy/requirements.lock").read_text()))
    assert {"anthropic", "boto3", "openai", "onnxruntime"} <= locked
    pins = [
        set(re.findall(r"(?m)^[\w-]+==\S+", (ROOT / one / "requirements.lock").read_text()))
        for one in ("", "infra/deploy", "tests")
    ]
    assert pins[0] <= pins[1] <= pins[2], "make lock"


@pytest.fixture
async def world(tmp_path, dovecot, authority):
    support, billing = dovecot.account(), dovecot.account()
    shutil.copytree(SAMPLE / "playbook", playbook := tmp_path / "playbook")
    with (playbook / "playbook.toml").open("a") as settings:
        settings.write('\n[mailboxes.billing]\naddress = "billing@example.com"\n')

    def serving(account):
        def deliver(accepted):
            if accepted.recipients == (accepted.sender,):
                account.add(accepted.raw)

        return SmtpServer(on_accept=deliver)

    async with serving(support) as first, serving(billing) as second, Gemini() as gemini, Slack() as slack:
        since = "?since=2020-01-01"
        main = {
            "HENSHIN_INBOX_URL": support.url(since),
            "HENSHIN_SENT_URL": support.url(),
            "HENSHIN_SMTP_URL": first.url,
        }
        own = {"INBOX": billing.url(since), "SENT": billing.url(), "SMTP": second.url}
        settings = {"HENSHIN_PLAYBOOK": playbook, "HENSHIN_MAIL_CA_FILE": authority.file}
        files = {
            "": main | settings | gemini.env | slack.env,
            "mailboxes": {f"HENSHIN_BILLING_{role}_URL": url for role, url in own.items()},
        }
        services = resolved(tmp_path / "compose", **files)
        # No collector runs here.
        for service in services.values():
            service.get("environment", {}).pop("OTEL_EXPORTER_OTLP_ENDPOINT", None)
        containers = Containers(services, tmp_path)
        yield containers, support, billing, first, second
        containers.down()


async def test_the_services_and_the_commands_work_with_what_the_file_gives_them(world, tmp_path):
    containers, support, billing, first, second = world
    assert (await containers.run("setup")).code == 0
    for name in SERVICES:
        containers.up(name)
    support.add(mail(subject="To support"))
    # An inbox that one mailbox uses decides, whatever the mail names.
    billing.add(mail(subject="To billing"))

    async def waiting():
        rows = (await containers.run("cases", "--json", "--state", "awaiting_approval")).rows
        return len(rows) == 2 and rows

    found = await eventually(waiting, timeout=120)
    assert {one["subject"]: one["mailbox"] for one in found} == {
        "To support": "main",
        "To billing": "billing",
    }
    assert (await containers.run("approve", "--all", "--yes")).code == 0
    await eventually(lambda: support.mails(support.SENT) and billing.mails(billing.SENT))
    assert [one.sender for one in (*first.accepted, *second.accepted)] == [
        "support@example.com",
        "billing@example.com",
    ]

    second.script("end", "554 5.2.252 SendAsDenied; not allowed to send as billing@example.com")
    findings = {one["check"]: one for one in (await containers.run("doctor", "--send-test", "--json")).rows}
    assert {name for name, one in findings.items() if one["status"] not in ("ok", "warning")} == {
        "smtp billing"
    }, findings
    assert {"inbox billing", "sent billing", "slack"} < findings.keys()
    assert ("has arrived" in findings["smtp"]["detail"], "gemini" in findings["model"]["detail"]) == (
        True,
        True,
    )
    for command in (("backup", "bus.gz"), ("export", "cases.csv"), ("playbook", "pull")):
        assert (await containers.run(*command)).code == 0
    assert {"bus.gz", "cases.csv"} == {path.name for path in (tmp_path / "volumes/files").iterdir()}
    assert "Violation" not in (tmp_path / "nats.log").read_text()
