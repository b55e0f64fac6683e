from typer.testing import CliRunner

from henshin_cli.main import app
from henshin_cli.playbook.folder import read_playbook
from tests.support.histories.first import ADDRESS, shop_history


def test_learn_reads_the_inbox_and_the_sent_folder_and_changes_neither(tmp_path, dovecot, authority):
    history, account = shop_history(60), dovecot.account()
    account.add(*history.inbox)
    account.add(*history.sent, folder=account.SENT)
    before = account.mails(), account.mails(account.SENT)
    settings = {
        "HENSHIN_INBOX_URL": account.url(),
        "HENSHIN_SENT_URL": account.url(),
        "HENSHIN_MAIL_CA_FILE": authority.file,
    }
    arguments = ["learn", "--into", str(tmp_path / "new"), "--since", "2020-01-01"]
    result = CliRunner().invoke(app, arguments, env=settings, catch_exceptions=False)
    assert (account.mails(), account.mails(account.SENT)) == before
    assert f"Read {len(history.inbox) + len(history.sent)} mails" in result.stderr
    playbook = read_playbook(tmp_path / "new").playbook
    assert (playbook.mailbox.address, len(playbook.actions)) == (ADDRESS, len(history.marks))
