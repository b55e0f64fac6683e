import pytest

from henshin_cli.local.stack import running
from henshin_cli.mail_files import mails_in
from henshin_cli.sample import SAMPLE
from henshin_runtime.errors import Misconfigured
from tests.support.mails import raw


def test_a_folder_from_a_mac_gives_each_mail_as_it_arrived(tmp_path):
    mail = raw("Hello\nFrom Monday I am at home.\n")
    (tmp_path / "Inbox.mbox").mkdir()
    (tmp_path / "Inbox.mbox/mbox").write_bytes(b"From kim\n" + mail.replace(b"\nFrom M", b"\n>From M"))
    (tmp_path / "a.eml").write_bytes(mail)
    (tmp_path / "._a.eml").write_bytes(b"\0\5\x16\7")
    assert [content for _, content in mails_in(tmp_path)] == [mail, mail]


def test_up_does_not_file_undelivered_replies_in_a_real_sent_folder():
    environment = {"HENSHIN_PLAYBOOK": str(SAMPLE / "playbook"), "HENSHIN_SENT_URL": "imaps://a:b@127.0.0.1"}
    with pytest.raises(Misconfigured, match="reach nobody"), running(environment, log_files=True):
        pass
