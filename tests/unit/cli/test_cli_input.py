import json

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from henshin_cli.local.stack import check_outbox, running
from henshin_cli.mail_files import mails_in
from henshin_cli.main import app
from henshin_cli.sample import SAMPLE
from henshin_contracts.exports import ExportFilter
from henshin_runtime.errors import Misconfigured
from tests.support.mails import raw


def test_a_folder_from_a_mac_gives_each_mail_as_it_arrived(tmp_path):
    mail = raw("Hello\nFrom Monday I am at home.\n")
    (tmp_path / "Inbox.mbox").mkdir()
    (tmp_path / "Inbox.mbox/mbox").write_bytes(b"From kim\n" + mail.replace(b"\nFrom M", b"\n>From M"))
    (tmp_path / "a.eml").write_bytes(mail)
    (tmp_path / "._a.eml").write_bytes(b"\0\5\x16\7")
    assert [content for _, content in mails_in(tmp_path)] == [mail, mail]


@pytest.mark.parametrize("setting", ["HENSHIN_SENT_URL", "HENSHIN_BILLING_SENT_URL"])
def test_up_does_not_file_undelivered_replies_in_a_real_sent_folder(setting):
    environment = {"HENSHIN_PLAYBOOK": str(SAMPLE / "playbook"), setting: "imaps://a:b@127.0.0.1"}
    with pytest.raises(Misconfigured, match=f"reach nobody.*{setting}"):
        check_outbox(environment)
    with pytest.raises(Misconfigured, match="reach nobody"), running(environment, log_files=True):
        pass
    check_outbox(environment | {setting.replace("SENT", "SMTP"): "smtp://127.0.0.1"})
    check_outbox(environment | {"HENSHIN_SMTP_URL": "smtp://127.0.0.1"})


def test_parse_knows_a_further_mailboxs_address_as_ingest_does(tmp_path):
    (tmp_path / "playbook.toml").write_text(
        'mailbox.address = "support@example.com"\nmailboxes.billing.address = "billing@example.com"'
    )
    (tmp_path / "a.eml").write_bytes(raw("Hello", From="billing@example.com"))
    arguments = ["parse", str(tmp_path / "a.eml"), "--json"]
    shown = json.loads(CliRunner().invoke(app, arguments, env={"HENSHIN_PLAYBOOK": str(tmp_path)}).stdout)
    assert (shown["kind"], shown["reply_to"]) == ("auto_reply", "")


def test_the_export_command_has_an_option_for_each_filter():
    options = {one.name for one in get_command(app).commands["export"].params}
    assert options - {"file"} == ExportFilter.model_fields.keys() - {"format"}
