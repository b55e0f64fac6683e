import asyncio
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

import pytest

from henshin_contracts import Settled
from henshin_contracts.requests import Resolve
from henshin_executor.send.attempts import AttemptResult
from henshin_executor.send.mime import compose
from henshin_executor.send.smtp import Smtp
from henshin_runtime.bus.requests import ask
from tests.support.commands import command
from tests.support.dovecot import Authority
from tests.support.harness import eventually, mail
from tests.support.replies import own_text
from tests.support.standins.smtp import DROP, HANG, SmtpServer


async def nothing():
    return None


async def send(smtp, *, last_look=nothing, prepare=60, finish=90, **changes):
    now, one = datetime.now(UTC), command(**changes)
    moments = (now + timedelta(seconds=seconds) for seconds in (prepare, finish))
    return await smtp.send(one, compose(one, [], now), last_look, *moments)


@asynccontextmanager
async def client(server, login="", **environment):
    smtp = Smtp({"HENSHIN_SMTP_URL": server.url.replace("//", f"//{login}"), **environment})
    yield smtp
    await smtp.aclose()


@pytest.fixture
async def server():
    async with SmtpServer() as running:
        yield running


@pytest.fixture
async def smtp(server):
    async with client(server) as smtp:
        yield smtp


@pytest.mark.parametrize(
    ("step", "fault", "result"),
    [
        *((step, DROP, "deferred") for step in ("connect", "ehlo", "mail", "rcpt")),
        *((step, DROP, "unknown") for step in ("data", "body", "end", "accepted")),
        *((step, "451 Later", "deferred") for step in ("connect", "ehlo", "mail", "rcpt", "data", "end")),
        *((step, "554 Never", "failed") for step in ("connect", "ehlo", "rcpt", "data", "end")),
        # A refused sender is about the account, whoever the mail is for.
        ("mail", "554 Never", "deferred"),
        ("mail", "530 Authentication required", "deferred"),
        ("rcpt", "nonsense", "deferred"),
        ("accepted", "nonsense", "unknown"),
    ],
)
async def test_only_a_loss_during_data_is_a_doubt(server, smtp, step, fault, result):
    server.script(step, fault)
    assert (await send(smtp)).result == result
    assert len(server.accepted) == (step == "accepted")
    assert (await send(smtp)).result == "sent"


async def test_silence_defers_before_data_and_is_a_doubt_after(server, smtp):
    server.script("rcpt", HANG)
    assert (await send(smtp, prepare=0.3)).result == "deferred"
    assert server.seen["data"] == 0
    server.script("accepted", HANG)
    assert (await send(smtp, finish=0.3)).result == "unknown"


async def test_data_never_starts_after_a_hold_a_failed_look_a_lost_connection_or_too_late(server, smtp):
    held = AttemptResult("withheld", "answered")

    async def hold():
        return held

    async def fail():
        raise RuntimeError

    async def lose():
        server.disconnect()
        await eventually(lambda: not server._sessions)
        await asyncio.sleep(0.05)

    assert await send(smtp, last_look=hold) == held
    assert (await send(smtp, last_look=fail)).code == "interrupted"
    assert (await send(smtp, last_look=lose)).result == "deferred"
    assert (await send(smtp, prepare=-1)).result == "deferred"
    assert server.seen["data"] == 0


async def test_a_burst_shares_a_few_connections(server, smtp):
    endings = await asyncio.gather(*(send(smtp, to=f"c{n}@example.org", text=".\n..\n") for n in range(40)))
    assert {ending.result for ending in endings} == {"sent"}
    assert sorted(one.recipients for one in server.accepted) == sorted(
        (f"c{n}@example.org",) for n in range(40)
    )
    assert own_text(server.accepted[0].message).split() == [".", ".."]
    assert server.seen["connect"] <= 8


@pytest.mark.parametrize("fault", [None, DROP, HANG, "421 Idle too long", "530 Session expired"])
async def test_a_stale_connection_is_replaced_within_the_attempt(server, smtp, fault, use_timings):
    use_timings(smtp_stale=0.5)
    await send(smtp)
    server.script("mail", fault) if fault else server.disconnect()
    assert (await send(smtp)).result == "sent"
    assert (len(server.accepted), server.seen["connect"]) == (2, 2)


@pytest.mark.parametrize("implicit", [True, False])
async def test_tls_is_verified_and_a_wrong_password_defers_without_hammering(tmp_path, implicit):
    authority = Authority(tmp_path)
    trusting = {"HENSHIN_MAIL_CA_FILE": authority.file}
    async with SmtpServer(tls=authority.server_context, implicit=implicit, login=("me", "right")) as server:
        async with client(server, "me:right@") as smtp:
            assert "not trusted" in (await send(smtp)).reason
        assert server.seen["auth"] == 0
        async with client(server, "me:hunter2@", **trusting) as smtp:
            server.script("auth", "535 Bad password hunter2")
            for ending in [await send(smtp) for _ in range(3)]:
                assert (ending.result, ending.code) == ("deferred", "smtp_login")
                assert "HENSHIN_SMTP_URL" in ending.reason
                assert "hunter2" not in ending.reason
        assert server.seen["auth"] == 1
        async with client(server, "me:right@", **trusting) as smtp:
            assert (await send(smtp)).result == "sent"


async def test_a_server_without_starttls_gets_no_password_and_no_mail():
    async with SmtpServer(login=("me", "right")) as server:
        ending = await send(Smtp({"HENSHIN_SMTP_URL": f"smtp+starttls://me:right@127.0.0.1:{server.port}"}))
    assert "does not offer STARTTLS" in ending.reason
    assert server.seen["auth"] == server.seen["mail"] == 0


async def test_international_addresses_use_smtputf8_only_where_they_must(server, smtp):
    assert (await send(smtp, to="太郎@例え.example")).result == "sent"
    assert server.accepted[0].recipients == ("太郎@xn--r8jz45g.example",)
    async with SmtpServer(smtputf8=False) as older, client(older) as smtp:
        assert (await send(smtp, to="taro@例え.example")).result == "sent"
        ending = await send(smtp, to="太郎@example.org")
        assert (ending.result, "SMTPUTF8" in ending.reason) == ("failed", True)


async def approved(henshin, state, raw=None):
    summary = await henshin.waiting(raw)
    await henshin.give(summary)
    return await henshin.reaches(summary.id, state)


async def test_a_doubt_goes_to_a_person_unless_the_sent_mailbox_has_the_mail(henshin, server, outbox):
    henshin.env["HENSHIN_SMTP_URL"] = server.url
    await henshin.start()
    server.script("end", DROP, DROP)
    server.script("accepted", DROP, DROP)
    again, abandoned, was_sent = [await approved(henshin, "delivery_unknown") for _ in range(3)]
    server.on_accept = lambda one: outbox.deliver(one.raw)
    assert "found in the sent mailbox" in (await approved(henshin, "sent")).reason

    await henshin.stop("executor")
    await henshin.start("executor")
    await ask(henshin.bus, Resolve(case=abandoned.id, resolution="abandon", user="test"))
    await ask(henshin.bus, Resolve(case=was_sent.id, resolution="was_sent", user="test"))
    assert (await henshin.cli("resolve", again.id, "send-again")).code == 0
    for case, state in ((abandoned, "closed"), (was_sent, "sent"), (again, "sent")):
        await henshin.reaches(case.id, state)
    traces = [one.message["X-Henshin-Trace-Id"] for one in server.accepted]
    assert [traces.count(case.trace_id) for case in (again, abandoned, was_sent)] == [1, 0, 1]
    assert server.seen["data"] == 5


async def test_4xx_is_retried_after_a_pause_and_5xx_fails_visibly(henshin, server):
    henshin.env["HENSHIN_SMTP_URL"] = server.url
    await henshin.start()
    server.script("rcpt", "550 5.1.1 No such user", "451 4.7.1 Greylisted")
    assert "550 5.1.1 No such user" in (await approved(henshin, "failed")).reason

    case = await approved(henshin, "sent", mail(subject="RE: Re: 返信: Opening hours"))
    first, second = (await henshin.bus.journal.load(case.id)).all(Settled)
    assert (first.result, "Greylisted" in first.reason) == ("deferred", True)
    assert first.at < first.retry_at <= second.at
    assert [one.message["Subject"] for one in server.accepted] == ["Re: Opening hours"]
