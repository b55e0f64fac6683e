"""Reading the inbox of a real IMAP server."""

from datetime import UTC, datetime, timedelta

import pytest

from henshin_runtime.errors import Refused
from henshin_runtime.mailboxes import imap_fetch, imap_session
from henshin_runtime.stores.inbox_health import inbox_outage
from tests.support.cable import Cable
from tests.support.harness import eventually, mail
from tests.support.imap import following, opened

LAST_WEEK = datetime.now(UTC) - timedelta(days=7)


async def read(henshin, url):
    """What one new connection takes."""
    taken = []

    async def take(raw):
        taken.append(raw)

    async with opened(henshin, url) as folder:
        await folder.poll(henshin.bus, take)
    return taken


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
