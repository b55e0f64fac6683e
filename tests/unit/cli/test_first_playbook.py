from henshin_cli.doctor import examine
from henshin_cli.playbook.checks import Checks
from henshin_cli.playbook.folder import read_playbook
from tests.support.standins.smtp import SmtpServer


def test_a_playbook_with_one_action_is_told_to_add_examples_of_other_mail(tmp_path):
    (tmp_path / "playbook.toml").write_text(
        'mailbox.address = "desk@example.com"\nactions.send_time.description = "When is my visit?"\n'
    )
    (tmp_path / "templates/send_time").mkdir(parents=True)
    (tmp_path / "templates/send_time/v1.en.j2").write_text("At ten.")

    def advice(*actions):
        rows = "".join(f"Mail {n} for {action},{action}\n" for action in actions for n in range(10))
        (tmp_path / "examples.csv").write_text(f"text,action\n{rows}")
        return list(Checks(tmp_path, read_playbook(tmp_path)).advice())

    [warning] = advice("send_time")
    assert "with the action escalate" in warning
    assert advice("send_time", "escalate") == []


async def test_doctor_fails_a_real_sent_folder_without_smtp_as_up_does(tmp_path, use_timings):
    use_timings(bus_timeout=0.3)
    async with SmtpServer() as other:
        environment = {
            "HENSHIN_PLAYBOOK": str(tmp_path),
            "HENSHIN_NATS_URL": f"nats://127.0.0.1:{other.port}",
            "HENSHIN_SENT_URL": f"imaps://me:secret@127.0.0.1:{other.port}",
        }
        [smtp] = (one for one in await examine(environment) if one.check == "smtp")
    assert smtp.status == "failed"
    assert "?copy=no" in smtp.detail
