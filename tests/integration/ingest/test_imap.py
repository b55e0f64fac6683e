import asyncio
import json
import stat
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest
from typer.testing import CliRunner

from henshin_cli.commands import mailbox as mailbox_commands
from henshin_contracts import Observed, Received, Settled
from henshin_contracts.requests import ShowConversation
from henshin_executor.send.smtp import Smtp
from henshin_runtime.bus.requests import replies
from henshin_runtime.errors import Refused
from henshin_runtime.mailboxes import imap, imap_fetch, imap_session, inbox_folder, oauth, sent_folder
from henshin_runtime.stores.inbox_health import inbox_outage
from tests.support.dovecot import PASSWORD, Authority, Dovecot
from tests.support.harness import eventually, mail
from tests.support.standins.oauth import CLIENT_ID, CLIENT_SECRET, OAuthServer
from tests.support.standins.smtp import DROP, SmtpServer

LAST_WEEK = datetime.now(UTC) - timedelta(days=7)


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("ca"))


@pytest.fixture(scope="module")
def provider():
    with OAuthServer() as server:
        yield server


@pytest.fixture(scope="module")
def dovecot(authority, provider):
    with Dovecot(authority, provider) as server:
        yield server


@pytest.fixture
def account(dovecot, henshin, authority):
    henshin.env["HENSHIN_MAIL_CA_FILE"] = authority.file
    return dovecot.account()


class Cable:
    """A way to a port that a test can cut."""

    def __init__(self, to):
        self.to, self.cut, self._ends = to, False, []

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._join, "127.0.0.1", 0)
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_):
        self._server.close()
        self.pull()

    def pull(self):
        self.cut = True
        for end in self._ends:
            end.transport.abort()

    async def _join(self, reader, writer):
        async def carry(source, sink):
            with suppress(OSError):
                while data := await source.read(65536):
                    sink.write(data)
            sink.close()

        if self.cut:
            return writer.close()
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self.to)
        self._ends += [writer, far_writer]
        return await asyncio.gather(carry(reader, far_writer), carry(far_reader, writer))


@asynccontextmanager
async def opened(henshin, url):
    folder = inbox_folder(henshin.env | {"HENSHIN_INBOX_URL": url})
    try:
        yield folder
    finally:
        await folder.close()


async def read(henshin, url):
    """What one new connection takes."""
    taken = []

    async def take(raw):
        taken.append(raw)

    async with opened(henshin, url) as folder:
        await folder.poll(henshin.bus, take)
    return taken


async def following(henshin, folders):
    """Waits until ingest has placed this many cursors."""
    stream = henshin.bus.bucket("cursors", imap.Cursor)

    async def starting_cursor():
        return len([key async for key, _ in stream.items("imap.*")]) == folders

    await eventually(starting_cursor)


def answer(to_id, to="alex@example.org", **headers):
    headers = {"To": to, "In_Reply_To": to_id, "References": to_id, **headers}
    return mail("We open at nine.", "Re: Question", "support@example.com", **headers)


async def test_the_first_connection_starts_from_now_and_later_ones_catch_up(henshin, account):
    await henshin.setup()
    ancient, old, new = mail(), mail(), [mail() for _ in range(60)]
    account.add(ancient, at=LAST_WEEK - timedelta(days=30))
    account.add(old, at=LAST_WEEK)
    assert await read(henshin, account.url()) == []
    account.add(*new)
    assert await read(henshin, account.url(scheme="imap+starttls")) == new
    assert await read(henshin, account.url()) == []

    backwards = account.url(f"?since={LAST_WEEK:%Y-%m-%d}")
    assert await read(henshin, backwards) == [old, *new]
    assert await read(henshin, backwards) == []
    assert account.mails() == [(raw, set()) for raw in (ancient, old, *new)]


async def test_the_cursor_never_passes_a_mail_that_was_not_taken(henshin, account):
    await henshin.setup()
    await read(henshin, account.url())
    account.add(first := mail(), second := mail())

    async def fail_at_second(raw):
        if raw == second:
            raise ConnectionError

    async with opened(henshin, account.url()) as folder:
        with pytest.raises(ConnectionError):
            await folder.poll(henshin.bus, fail_at_second)
    assert await read(henshin, account.url()) == [first, second]


async def test_a_renumbered_folder_loses_no_new_mail_and_brings_back_no_old(henshin, account):
    await henshin.setup()
    old, missed, url = [mail() for _ in range(3)], mail(), account.url("/Support")
    with account.client() as client:
        client.create_folder("Support")
    account.add(*old, folder="Support", at=LAST_WEEK)
    assert await read(henshin, url) == []
    with account.client() as client:
        client.delete_folder("Support")
        client.create_folder("Support")
    account.add(missed, folder="Support")
    account.add(old[0], folder="Support", at=LAST_WEEK)
    assert await read(henshin, url) == [missed]
    # The restore is still under way.
    account.add(*old[1:], folder="Support", at=LAST_WEEK)
    account.add(later := mail(), folder="Support")
    assert await read(henshin, url) == [later]
    account.add(moved_in := mail(), folder="Support", at=LAST_WEEK)
    assert await read(henshin, url) == [moved_in]


async def test_a_mail_over_the_limit_is_cut_and_the_next_one_follows(henshin, account, monkeypatch):
    monkeypatch.setattr(imap_fetch, "LARGEST", 5 * 2**20)
    await henshin.setup()
    await read(henshin, account.url())
    account.add(before := mail(), huge := mail() + (b"x" * 98 + b"\r\n") * 60_000, after := mail())
    assert await read(henshin, account.url()) == [before, huge[: imap_fetch.LARGEST], after]


async def test_a_mail_over_50_mb_goes_to_a_person(henshin, account):
    henshin.env["HENSHIN_INBOX_URL"] = account.url()
    await henshin.start()
    await following(henshin, 1)
    account.add(mail(subject="Video") + (b"x" * 998 + b"\r\n") * 53_000)
    (case,) = await eventually(lambda: henshin.cases("escalated"), timeout=120)
    assert (case.subject, "50 MB" in case.reason) == ("Video", True)


async def test_two_replicas_are_woken_by_idle_and_outlive_an_outage(henshin, account, dovecot, monkeypatch):
    henshin.use_timings(imap_idle=3600, imap_poll=3600)
    idling, idle = set(), imap_session.Client.idle
    monkeypatch.setattr(imap_session.Client, "idle", lambda client: (idle(client), idling.add(client)))

    async def cases(count):
        return len(await henshin.cases()) == count

    async def healthy():
        return await inbox_outage(henshin.bus) is None

    async with Cable(dovecot.tls_port) as cable:
        henshin.env["HENSHIN_INBOX_URL"] = account.url(port=cable.port)
        await henshin.start("ingest", "ingest", "approval")
        await eventually(lambda: len(idling) == 2)
        account.add(*(mail() for _ in range(5)))
        await eventually(lambda: cases(5))

        cable.pull()
        outage = await eventually(lambda: inbox_outage(henshin.bus))
        assert f"127.0.0.1:{cable.port}" in outage.reason
        account.add(*(mail() for _ in range(3)))
        cable.cut = False
        await eventually(lambda: cases(8))
        await eventually(healthy)


async def test_each_failure_to_connect_names_its_cause_and_never_the_password(henshin, account, dovecot):
    async def refusal(url):
        async with opened(henshin, url) as folder:
            with pytest.raises(Refused) as refused:
                await folder.check()
        assert "s3cret" not in refused.value.reason
        return refused.value.reason

    assert "Check the user and password" in await refusal(account.url(password=f"{PASSWORD}!"))
    assert "doesn't exist" in await refusal(account.url("/Nowhere"))
    assert "scheme and port" in await refusal(account.url(port=dovecot.plain_port))
    assert "henshin mailbox-login" in await refusal(account.url(password=""))
    assert "mismatch" in await refusal(account.url().replace("@127.0.0.1", "@localhost"))
    del henshin.env["HENSHIN_MAIL_CA_FILE"]
    assert "not trusted" in await refusal(account.url())
    assert "not trusted" in await refusal(account.url(scheme="imap+starttls"))


async def test_one_sign_in_serves_imap_and_smtp_and_renews_itself(
    henshin, account, provider, authority, tmp_path, monkeypatch, use_timings
):
    local = oauth.PROVIDERS["google"]._replace(
        authorize_url=f"{provider.url}/authorize", token_url=f"{provider.url}/token"
    )
    monkeypatch.setitem(oauth.PROVIDERS, "google", local)
    said = []
    monkeypatch.setattr(mailbox_commands, "say", said.append)
    monkeypatch.setattr(
        "typer.prompt",
        lambda text, **_: (
            CLIENT_SECRET if "secret" in text else provider.consent(said[0].split()[-1], account.user)
        ),
    )
    arguments = ["mailbox-login", "google", "--client-id", CLIENT_ID]
    ran = await asyncio.to_thread(CliRunner().invoke, mailbox_commands.app, arguments, env=henshin.env)
    assert ran.exit_code == 0, ran.exception
    saved = oauth.grant_file(tmp_path / "data")
    first = json.loads(saved.read_text())["refresh_token"]

    async with opened(henshin, account.url(password="")) as folder:
        assert "INBOX" in await folder.check()
    assert json.loads(saved.read_text())["refresh_token"] != first
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600

    async with SmtpServer(tls=authority.server_context) as server:
        # The server takes only the newest token.
        server.fault = lambda _: setattr(server, "login", (account.user, list(provider.access_tokens)[-1]))
        url = server.url.replace("//", f"//{account.user}@")
        smtp = Smtp(henshin.env | {"HENSHIN_SMTP_URL": url})
        await smtp.check("support@example.com")
        issued = len(provider.access_tokens)
        await smtp.check("support@example.com")
        assert len(provider.access_tokens) == issued
        use_timings(token_margin=3600)
        smtp = Smtp(henshin.env | {"HENSHIN_SMTP_URL": url})
        await smtp.check("support@example.com")
        await smtp.check("support@example.com")
        assert len(provider.access_tokens) == issued + 2

    provider.grant("somebody.else@example.com").save(saved)
    async with opened(henshin, account.url(password="")) as folder:
        with pytest.raises(Refused, match=r"refused the login.*mailbox-login"):
            await folder.check()
        provider.refresh_tokens.clear()
        with pytest.raises(Refused, match=r"invalid_grant.*mailbox-login"):
            await folder.check()
        provider.grant(account.user).save(saved)
        assert "INBOX" in await folder.check()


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
        answer("<kept@example.org>", Message_ID=f"<henshin.{kept.id}.{'0' * 16}@example.com>"),
        answer("<kept@example.org>", X_Henshin_Trace_Id=kept.trace_id),
        answer("<kept@example.org>", Auto_Submitted="auto-replied"),
        answer("<kept@example.org>", to="warehouse@example.com"),
        answer("<1@example.org>"),
        answer("<answered@example.org>", to="warehouse@example.com, 山田 <Alex@Example.org>"),
        folder=account.SENT,
    )
    assert "colleague" in (await henshin.reaches(answered.id, "closed")).reason
    assert {case.id for case in await henshin.cases("awaiting_approval")} == {kept.id, again.id}

    await henshin.stop("ingest")
    account.add(raw := mail(Message_ID="<meanwhile@example.org>"))
    account.add(answer("<meanwhile@example.org>"), folder=account.SENT)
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


async def test_an_empty_entry_in_the_inbox_holds_up_no_later_mail(henshin, account, monkeypatch):
    await henshin.setup()
    await read(henshin, account.url())
    later = mail()
    account.add(mail(), later)
    fetch = imap_session.Client.fetch

    # Dovecot refuses to store an empty mail, so its answer about the first is changed.
    def emptied(client, uids, items):
        found = fetch(client, uids, items)
        if 1 in found:
            found[1] |= {b"RFC822.SIZE": 0, b"BODY[]": b""}
        return found

    monkeypatch.setattr(imap_session.Client, "fetch", emptied)
    assert await read(henshin, account.url()) == [later]


@pytest.mark.parametrize("read_by_date", ["since", "renumbered"])
async def test_an_old_mail_that_is_moved_in_after_a_reading_by_date_is_taken(henshin, account, read_by_date):
    await henshin.setup()
    url = account.url("/Desk")
    with account.client() as client:
        client.create_folder("Desk")
        if read_by_date == "since":
            url += f"?since={datetime.now(UTC).date()}"
        else:
            await read(henshin, url)
            client.delete_folder("Desk")
            client.create_folder("Desk")
    account.add(mail(), folder="Desk", at=LAST_WEEK)
    assert await read(henshin, url) == []
    account.add(rescued := mail("Found in the spam folder"), folder="Desk", at=LAST_WEEK)
    assert await read(henshin, url) == [rescued]


def stored_file(account, uid):
    home = account.dovecot.root / "home" / account.user.partition("@")[0]
    return home / f"mail/mailboxes/INBOX/dbox-Mails/u.{uid}"


async def test_a_mail_that_the_server_will_not_give_goes_to_a_person_and_later_mail_goes_on(henshin, account):
    henshin.env["HENSHIN_INBOX_URL"] = account.url()
    henshin.use_timings(imap_ask_again=0.1, imap_idle=0.2)
    await henshin.setup()
    await read(henshin, account.url())
    account.add(*(mail(subject=name, sender=f"{name}@example.org") for name in ("before", "stuck", "after")))
    stored_file(account, 2).chmod(0)
    await henshin.start("ingest", "decision-agent", "executor", "approval")

    async def decided(count):
        cases = [case for case in await henshin.cases() if case.state != "working"]
        return len(cases) == count and cases

    before, stuck, after = await eventually(lambda: decided(3))
    assert (before.subject, after.subject) == ("before", "after")
    assert (stuck.state, stuck.address) == ("escalated", "")
    assert "lists this mail but will not give it" in stuck.reason
    assert await inbox_outage(henshin.bus) is None

    stored_file(account, 2).chmod(0o600)
    assert (await eventually(lambda: decided(4)))[-1].address == "stuck@example.org"


async def test_a_server_that_gives_no_mail_at_all_is_an_outage_and_none_is_passed_over(henshin, account):
    await henshin.setup()
    await read(henshin, account.url())
    account.add(*(mails := [mail(), mail()]))
    for uid in (1, 2):
        stored_file(account, uid).chmod(0)
    with pytest.raises(Refused, match="gives none of it"):
        await read(henshin, account.url())
    for uid in (1, 2):
        stored_file(account, uid).chmod(0o600)
    assert await read(henshin, account.url()) == mails


async def test_imported_mail_carries_the_servers_date(henshin, account):
    account.add(mail(Date="Sat, 1 Jan 2000 00:00:00 +0000"), at=LAST_WEEK)
    henshin.env["HENSHIN_INBOX_URL"] = account.url(f"?since={LAST_WEEK:%Y-%m-%d}")
    await henshin.start("ingest", "approval")
    (case,) = await eventually(henshin.cases)
    assert abs(case.received_at - LAST_WEEK) < timedelta(seconds=1)
