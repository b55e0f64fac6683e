"""The Sent folder on a real IMAP server: our copies, and colleagues' answers."""

from functools import partial

from henshin_contracts import Observed, Received, Settled
from henshin_contracts.requests import ShowConversation
from henshin_runtime.bus.requests import replies
from henshin_runtime.mailboxes import sent_folder
from tests.support.cable import Cable
from tests.support.harness import eventually, mail
from tests.support.imap import colleagues_answer, following
from tests.support.standins.smtp import DROP, SmtpServer


async def test_a_copy_is_filed_once_after_acceptance_and_outwaits_an_outage(henshin, account, dovecot):
    async with Cable(dovecot.tls_port) as cable, SmtpServer() as server:
        henshin.env |= {"HENSHIN_SMTP_URL": server.url, "HENSHIN_SENT_URL": account.url(port=cable.port)}
        await henshin.start()
        server.script("end", "550 5.7.1 No")
        refused = await henshin.waiting()
        await henshin.give(refused)
        await henshin.reaches(refused.id, "failed")

        cable.pull()
        case = await henshin.sent()
        assert account.mails(account.SENT) == []
        cable.cut = False
        copies = await eventually(lambda: account.mails(account.SENT))
        assert copies == [(server.accepted[0].raw, {rb"\Seen"})]
        assert (await henshin.trace(case.id)).message.source == "sent_mailbox"

        executor = next(service for service, _ in henshin.running if service.name == "executor")
        settled = await henshin.bus.journal.require(Settled, case.id, 1)

        async def replay():
            await henshin.redeliver(executor, "executor-filing-settled", settled)

        await replay()
        assert account.mails(account.SENT) == copies
        with account.client() as client:
            client.select_folder(account.SENT)
            client.move(client.search(), "INBOX")
        await replay()
        assert account.mails(account.SENT) == []


async def test_a_providers_own_copy_settles_a_doubt(henshin, account):
    async with SmtpServer(on_accept=lambda one: account.add(one.raw, folder=account.SENT)) as server:
        henshin.env |= {"HENSHIN_SMTP_URL": server.url, "HENSHIN_SENT_URL": account.url("?copy=no")}
        await henshin.start()
        server.script("accepted", DROP)
        assert "found in the sent mailbox" in (await henshin.sent()).reason
        assert not any("filing" in name for service, _ in henshin.running for name in service.consumers)
    message_id = server.accepted[0].message["Message-ID"]
    folder = sent_folder(henshin.env)
    assert await folder.find(message_id) == server.accepted[0].raw
    assert await folder.find(message_id[:-3]) is None
    await folder.close()


async def test_a_colleagues_answer_withdraws_the_waiting_reply(henshin, account, outbox):
    henshin.env |= {"HENSHIN_INBOX_URL": account.url(), "HENSHIN_SENT_URL": account.url()}
    await henshin.start()
    await following(henshin, 2)
    kept = await henshin.waiting(mail(Message_ID="<kept@example.org>"))
    earlier = await henshin.waiting(mail(Message_ID="<1@example.org>"))
    again = await henshin.waiting(mail(Message_ID="<2@example.org>", References="<1@example.org>"))
    await henshin.reaches(earlier.id, "closed")
    answered = await henshin.waiting(mail(Message_ID="<answered@example.org>"))
    account.add(
        colleagues_answer("<kept@example.org>", Message_ID=f"<henshin.{kept.id}.{'0' * 16}@example.com>"),
        colleagues_answer("<kept@example.org>", X_Henshin_Trace_Id=kept.trace_id),
        colleagues_answer("<kept@example.org>", Auto_Submitted="auto-replied"),
        colleagues_answer("<kept@example.org>", to="warehouse@example.com"),
        colleagues_answer("<1@example.org>"),
        colleagues_answer("<answered@example.org>", to="warehouse@example.com, 山田 <Alex@Example.org>"),
        folder=account.SENT,
    )
    assert "colleague" in (await henshin.reaches(answered.id, "closed")).reason
    assert {case.id for case in await henshin.cases("awaiting_approval")} == {kept.id, again.id}

    await henshin.stop("ingest")
    account.add(raw := mail(Message_ID="<meanwhile@example.org>"))
    account.add(colleagues_answer("<meanwhile@example.org>"), folder=account.SENT)
    await henshin.start("ingest")
    case = await henshin.submit(raw)
    assert "colleague" in (await henshin.reaches(case, "closed")).reason
    seen = await henshin.bus.journal.require(Observed, case, "answered")
    received = await henshin.bus.journal.require(Received, case)
    assert seen.trace_id == received.trace_id

    async def answers(case):
        entries = replies(henshin.bus, ShowConversation(case=case))
        return [(one.by, one.text) async for one in entries if one.kind == "reply"]

    for one in (again.id, answered.id, case):
        assert await eventually(partial(answers, one)) == [("mail:support@example.com", "We open at nine.")]
    assert await answers(kept.id) == []
    assert outbox.messages() == []
