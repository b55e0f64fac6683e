from datetime import UTC, date, datetime, timedelta

import pytest

from henshin_executor.send.smtp import Smtp
from henshin_runtime.errors import Misconfigured
from henshin_runtime.mailboxes import inbox_folder, sent_folder
from henshin_runtime.mailboxes.imap_cursor import Cursor, advanced_cursor, starting_cursor

OPEN = {"HENSHIN_INBOX_URL": inbox_folder, "HENSHIN_SENT_URL": sent_folder, "HENSHIN_SMTP_URL": Smtp}
NOW = datetime(2026, 4, 10, tzinfo=UTC)


@pytest.mark.parametrize(
    ("setting", "url", "advice"),
    [
        ("INBOX", "pop3://me:hunter2@mail.example", "imaps://"),
        ("INBOX", "me:hunter2@mail.example", "imaps://"),
        ("INBOX", "imaps://me:hunter2", "port"),
        ("INBOX", "imaps://me:hunter2/x@mail.example", "%2F"),
        ("INBOX", "imaps://me:12/hunter2@mail.example", "%2F"),
        ("INBOX", "imaps://me:12#hunter2@mail.example", "%23"),
        ("INBOX", "imaps://me:[hunter2]@mail.example", "%5B"),
        ("INBOX", "imaps://mail.example", "no user"),
        ("INBOX", "imap://me:hunter2@mail.example", "unencrypted"),
        ("INBOX", "imaps://me:hunter2@mail.example?since=yesterday", "YYYY-MM-DD"),
        ("INBOX", "imaps://me:hunter2@mail.example?since=2999-01-01", "today"),
        ("INBOX", "imaps://me:hunter2@mail.example?password=hunter2", "only ?since="),
        ("INBOX", "mailpit+http://127.0.0.1?since=2026-01-01", "IMAP only"),
        ("SENT", "imaps://me:hunter2@mail.example?copy=maybe", "?copy=no"),
        ("SMTP", "smtp://me:hunter2@mail.example", "smtp+starttls://"),
        ("SMTP", "smtps://me:hunter2@mail.example:99999", "port"),
        ("SMTP", "", "is not set"),
    ],
)
def test_a_bad_url_names_its_setting_and_the_remedy_but_not_the_password(setting, url, advice):
    name = f"HENSHIN_{setting}_URL"
    with pytest.raises(Misconfigured) as error:
        OPEN[name]({name: url})
    assert name in error.value.reason
    assert advice in error.value.reason
    assert "hunter2" not in error.value.reason


def test_a_url_is_read_as_people_type_it():
    server = inbox_folder({"HENSHIN_INBOX_URL": " IMAPS://me@x.example:p@ss%2F 1@Mail.Example/A/B/ "}).server
    assert (server.user, server.password) == ("me@x.example", "p@ss/ 1")
    assert (server.address, server.path) == ("mail.example:993", "A/B")
    assert "p@ss" not in repr(server)


@pytest.mark.parametrize(
    ("host", "files"), [("smtp.gmail.com", True), ("smtp.office365.com", True), ("mail.example", False)]
)
def test_gmail_and_microsoft_file_sent_mail_themselves(host, files):
    assert Smtp({"HENSHIN_SMTP_URL": f"smtp+starttls://me@{host}"}).provider.files_sent_mail is files


def test_a_slower_replica_cannot_move_the_cursor_back_or_into_an_old_numbering():
    start = starting_cursor(None, 7, 100, None, NOW)
    ahead = advanced_cursor(start, start, 120, None)
    assert advanced_cursor(ahead, start, 110, None) is None
    assert advanced_cursor(starting_cursor(ahead, 8, 5, None, NOW), start, 130, None) is None


def test_a_renumbered_folder_is_read_from_a_day_before_the_last_complete_read():
    start = starting_cursor(None, 7, 100, None, NOW)
    later = advanced_cursor(start, start, 120, NOW + timedelta(days=30))
    assert starting_cursor(later, 8, 5, None, NOW + timedelta(days=90)).not_before == NOW + timedelta(days=29)


def test_uids_that_fall_back_count_as_a_renumbering():
    restored = starting_cursor(starting_cursor(None, 7, 100, None, NOW), 7, 60, None, NOW)
    assert (restored.uid, restored.not_before) == (0, NOW)


def test_a_later_since_skips_no_mail_that_is_still_unread():
    assert (
        starting_cursor(starting_cursor(None, 7, 100, None, NOW), 7, 200, date(2026, 5, 1), NOW).not_before
        == NOW
    )


def test_a_cursor_of_the_first_release_stops_passing_over_old_mail():
    released = Cursor(validity=7, uid=100, not_before=NOW, read_until=NOW + timedelta(days=9))
    assert starting_cursor(released, 7, 101, None, NOW).not_before is None
    under_way = starting_cursor(released.model_copy(update={"read_until": NOW}), 7, 500, None, NOW)
    assert (under_way.not_before, under_way.dated_uid) == (NOW, 500)
