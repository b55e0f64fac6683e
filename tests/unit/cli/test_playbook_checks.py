import shutil

import pytest
from typer.testing import CliRunner

from henshin_cli.main import app
from henshin_cli.playbook.folder import read_playbook
from henshin_cli.sample import SAMPLE
from henshin_executor.prepare.templates import compile_template
from henshin_runtime.errors import Misconfigured

TOML = "playbook.toml"
STATUS = "templates/send_order_status/v1.en.j2"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(SAMPLE / "playbook", tmp_path / "playbook")


def run(folder, *arguments):
    return CliRunner().invoke(app, ["playbook", *arguments], env={"HENSHIN_PLAYBOOK": str(folder)})


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        (TOML, "sends_per_hour = 5000", "sends_per_hour = ", "not TOML"),
        (TOML, "sends_per_hour =", "send_per_hour =", "limits.send_per_hour: there is no such key"),
        (TOML, "tone = ", 'greeting.en = "Hi {{ sender.nam }}"\ntone = ', "Did you mean name?"),
        (TOML, "arguments.order_id", 'languages = ["fr"]\narguments.order_id', "fr is not among"),
        (STATUS, "Hello", "{{ greeting }}", "no mailbox.greeting.en"),
        (TOML, '"Asia/Tokyo"', '"Tokyo"', "not a time zone"),
        (TOML, 'holidays = "JP"', 'holidays = "XX"', "No public holidays"),
        (TOML, 'source = "orders"', 'source = "order"', "no source called order"),
        (TOML, "data/orders.csv", "data/order.csv", "no file data/order.csv"),
        (TOML, "data/orders.csv", "../orders.csv", "inside the playbook folder"),
        (TOML, 'csv = "data/orders.csv"', 'url = "http://me:pw@127.0.0.1/"', "token_from"),
        (TOML, 'key = "order_id"', 'token_from = "GEMINI_API_KEY"\nkey = "order_id"', "HENSHIN_SOURCE_"),
        (TOML, 'actions = ["send_retry_notice"]', 'actions = ["retry"]', "no action called retry"),
        (TOML, "[mailbox]", 'segments.x.source = "nobody"\n[mailbox]', "no source called nobody"),
        (TOML, "[mailbox]", 'segments.x = {source="orders", where={stat=1}}\n[mailbox]', "mean status?"),
        (TOML, "[actions.write_reply]", "[actions.write_reply]\nversion = 2", "v2.en.j2 is missing"),
        (TOML, "example.com/pay", "example.com/{{ ordr }}", "no variable called ordr"),
        (STATUS, "{{ order.delivery_date }}", "{{ order.delivery }}", "Did you mean delivery_date?"),
        (STATUS, "{{ mailbox.name }}", "{{ link }}", "no variable called link"),
        (STATUS, "{{ mailbox.name }}", "{{ body }}", "no variable called body"),
        (STATUS, "{{ mailbox.name }}", "{{ mailbox.name | shout }}", "shout"),
        (STATUS, "{{ mailbox.name }}", '{% include "x" %}', "another file"),
        (STATUS, "Subject: Your", "Subject: {{ status }}", "no variable called status"),
        ("examples.csv", "Thanks!,no_reply", "Thanks!,noreply", "Did you mean no_reply?"),
        ("examples.csv", "Thanks!,no_reply", "Thanks!,send_retry_notice", "can answer a mail"),
        ("examples.csv", "Thanks!,no_reply", "Thanks!,", "no action"),
        ("data/orders.csv", "order_id", "number", "no column called order_id"),
        ("knowledge/shop.md", "The shop", "\udc93The shop", "not utf-8"),
    ],
)
def test_a_fault_names_its_file_and_line(folder, file, old, new, message):
    text = (folder / file).read_text()
    line = text[: text.index(old)].count("\n") + 1
    (folder / file).write_text(text.replace(old, new, 1), errors="surrogateescape")
    with pytest.raises(Misconfigured) as raised:
        read_playbook(folder)
    first = raised.value.reason.splitlines()[0]
    assert first.startswith(f"{folder / file}:{line}: ")
    assert message in first


def test_examples_in_cp932_read_the_same_once_declared(folder):
    examples = read_playbook(folder).files["examples.csv"]
    (folder / "examples.csv").write_text(examples, "cp932", newline="\r\n")
    with pytest.raises(Misconfigured, match=r"under \[examples\]"):
        read_playbook(folder)
    with (folder / TOML).open("a") as toml:
        toml.write('[examples]\nencoding = "cp932"\n')
    assert read_playbook(folder).files["examples.csv"] == examples


def test_a_version_still_being_written_is_not_published(folder):
    before = read_playbook(folder).digest
    (folder / STATUS.replace("v1", "v2")).write_text("{{ unfinished")
    assert read_playbook(folder).digest == before


def test_a_column_wins_over_a_method_of_the_same_name():
    assert compile_template("{{ order.items }}").render(order={"items": "3"}) == "3"


def test_spaces_at_the_ends_of_lines_change_nothing():
    assert compile_template("a \n{% if true %} \nb\n{% endif %}\t\nc").render() == "a\nb\nc"


def test_check_warns_of_a_shared_key(folder):
    assert run(folder, "check").stderr == ""
    with (folder / "data/orders.csv").open("a") as orders:
        orders.write("A-1001,C-1001,hanako@example.jp,Spoon\n")
    ran = run(folder, "check")
    assert ran.exit_code == 0
    assert "line 2 has the same order_id" in ran.stderr


def test_preview_shows_each_language_and_only_the_recipients_rows(folder):
    assert run(folder, "preview").exit_code == 0
    shown = run(folder, "preview", "send_order_status", "--set", "order_id=A-1002").stdout
    assert "Your order A-1002 (Cast iron teapot) has been shipped." in shown
    assert "発送済みです" in shown
    ran = run(folder, "preview", "send_order_status", "--set", "order_id=A-1002", "--to", "kenji@example.jp")
    assert (ran.exit_code, ran.stdout) == (1, "")


def test_a_trigger_with_a_customer_needs_the_source_of_customers(folder):
    text = (folder / TOML).read_text()
    line = text[: text.index('customer = "customer_id"')].count("\n") + 1
    (folder / TOML).write_text(text.replace("[sources.customers]", "[sources.people]"))
    with pytest.raises(
        Misconfigured, match=rf":{line}: triggers.payment_failed.customer: there is no source"
    ):
        read_playbook(folder)
