import time

from henshin_cli.doctor import examine
from tests.support.standins.gemini import Gemini, error
from tests.support.standins.slack_fixture import slack_fixture  # noqa: F401
from tests.support.standins.smtp import SmtpServer


async def test_a_healthy_system_passes_and_no_mail_is_sent(henshin, inbox, outbox, slack):
    henshin.env["HENSHIN_INBOX_URL"] = inbox.url
    await henshin.setup()
    ran = await henshin.cli("doctor", "--json")
    assert (ran.code, ran.err) == (0, "")
    assert {row["check"]: row["status"] for row in ran.rows} == dict.fromkeys(
        ("bus", "playbook", "inbox", "sent", "smtp", "model", "slack"), "ok"
    ) | {"links": "warning"}
    assert outbox.messages() == []
    assert not slack.messages


async def test_a_model_library_that_loads_slowly_fails_no_other_check(henshin, use_timings, monkeypatch):
    async def loads_slowly(_):
        time.sleep(2.5)
        return "It answered."

    await henshin.setup()
    use_timings(bus_timeout=2)
    monkeypatch.setattr("henshin_cli.doctor.check_model", loads_slowly)
    assert [one for one in await examine(henshin.env) if one.status == "failed"] == []


async def test_every_failure_is_listed_with_its_remedy_and_no_secret(henshin, outbox):
    (henshin.playbook / "playbook.toml").unlink()
    async with SmtpServer(login=("me", "right")) as server:
        henshin.env |= {
            "HENSHIN_SMTP_URL": server.url.replace("//", "//me:hunter2@"),
            "HENSHIN_INBOX_URL": "imap://me:hunter2@mail.example",
            "HENSHIN_SENT_URL": f"{outbox.url}/wrong",
            "HENSHIN_MODEL": "nonsense",
            "SLACK_BOT_TOKEN": "hunter2",
        }
        ran = await henshin.cli("doctor")
    assert (ran.code, ran.err) == (1, "")
    remedies = ["henshin setup", "henshin init", "imaps://", "HENSHIN_SENT_URL", "user and password"]
    failures = [line for line in ran.out.splitlines() if " warning " not in line]
    for line, remedy in zip(failures, [*remedies, "HENSHIN_MODEL", "xoxb-"], strict=True):
        assert "FAILED" in line
        assert remedy in line
    assert "hunter2" not in ran.out


async def test_a_lost_bus_a_refused_sender_and_a_refusing_model_are_named(henshin, use_timings):
    use_timings(bus_timeout=0.3)
    async with SmtpServer() as server, SmtpServer() as not_nats, Gemini() as gemini:
        server.script("mail", "550 5.7.60 No permission to send as this sender")
        gemini.script(error(404, "No such model."))
        henshin.env |= gemini.env | {
            "HENSHIN_SMTP_URL": server.url,
            "HENSHIN_NATS_URL": f"nats://127.0.0.1:{not_nats.port}",
        }
        failed = {one.check: one.detail for one in await examine(henshin.env) if one.status == "failed"}
    assert failed.keys() == {"bus", "smtp", "model"}
    assert "HENSHIN_NATS_URL" in failed["bus"]
    assert "may send as support@example.com" in failed["smtp"]
    assert "HENSHIN_MODEL" in failed["model"]
    assert server.seen["rcpt"] == 0
