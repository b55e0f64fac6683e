import csv
from datetime import UTC, datetime, timedelta
from email.message import EmailMessage
from email.utils import format_datetime

import pytest
from typer.testing import CliRunner

from henshin_cli.main import app
from henshin_cli.playbook.folder import read_playbook
from henshin_executor.prepare.rendering import render
from henshin_runtime.errors import Refused
from tests.support.histories.first import shop_history
from tests.support.histories.history import score

DESK = "Aozora <help@aozora.example>"
RETURNS = "You can return any item within 30 days. Use the enclosed slip."
CUSTOMERS = [f"{name} <{name.split()[0].lower()}@example.org>" for name in ("Ann Reed", "Bo Lind", "Cy Moss")]


def learn(*arguments):
    return CliRunner().invoke(app, ["learn", *map(str, arguments)], catch_exceptions=False)


class Mailbox:
    """A folder of .eml files, an hour apart."""

    def __init__(self, folder):
        self.folder, self.count = folder / "mail", 0
        self.folder.mkdir()

    def add(self, sender, to, text, parent=None, subject="Hello", attachment=None, **headers):
        self.count += 1
        mail = EmailMessage()
        mail["From"], mail["To"], mail["Message-ID"] = sender, to, f"<{self.count}@example.org>"
        mail["Subject"] = f"Re: {subject}" if parent else subject
        mail["Date"] = format_datetime(datetime(2026, 3, 1, tzinfo=UTC) + timedelta(hours=self.count))
        for name, value in (headers | ({"In_Reply_To": parent} if parent else {})).items():
            mail[name.replace("_", "-")] = value
        mail.set_content(text)
        if attachment:
            mail.add_attachment(b"%PDF", "application", "pdf", filename=attachment)
        (self.folder / f"{self.count}.eml").write_bytes(mail.as_bytes())
        return mail["Message-ID"]

    def answer_three(self, reply=RETURNS, question="Can I return the {}?", author=DESK, **options):
        for customer, thing in zip(CUSTOMERS, ("lamp", "mug", "coat"), strict=True):
            self.add(author, customer, reply, self.add(customer, DESK, question.format(thing)), **options)

    def learn(self, *options):
        self.report = learn(self.folder, "--into", self.folder.parent / "playbook", *options).stdout
        self.snapshot = read_playbook(self.folder.parent / "playbook")
        self.examples = dict(list(csv.reader(self.snapshot.files["examples.csv"].splitlines()))[1:])
        return list(self.snapshot.playbook.actions)


@pytest.fixture
def mailbox(tmp_path):
    return Mailbox(tmp_path)


@pytest.mark.parametrize(("language", "export"), [("en", "as_takeout"), ("ja", "as_maildir")])
def test_an_untidy_history_becomes_a_playbook_that_answers_new_mail(tmp_path, language, export):
    history = shop_history(150, language=language)
    report = learn(getattr(history, export)(tmp_path / "export"), "--into", tmp_path / "new").stdout
    result = score(history, read_playbook(tmp_path / "new"))
    assert (result.found, result.other_actions, result.leaks) == (len(history.marks), 0, [])
    assert result.right >= result.answerable / 2 and result.wrong <= result.right / 7
    assert "Needs a source" in report and "answered rightly" in report


def test_two_languages_share_an_action_where_that_shows_and_an_action_may_lack_one(tmp_path):
    files = [shop_history(200, language=one).as_takeout(tmp_path / f"{one}.mbox") for one in ("en", "ja")]
    learn(*files, "--into", tmp_path / "new")
    snapshot = read_playbook(tmp_path / "new")
    playbook = snapshot.playbook
    [shipping] = [name for name in playbook.actions if "shipping" in name]
    [receipt] = [name for name in playbook.actions if "receipt" in name]
    assert (set(playbook.languages_of(shipping)), playbook.languages_of(receipt)) == ({"en", "ja"}, ("ja",))
    assert render(snapshot, f"{shipping}/v1.ja", {}, "森 一")[1].startswith("森 一 様\n")


def test_the_answer_after_a_holding_reply_labels_the_question_and_not_the_reminder(mailbox):
    mailbox.answer_three()
    di = "Di Park <di@example.org>"
    holding = mailbox.add(
        DESK, di, "Let me check and get back to you.", mailbox.add(di, DESK, "It is too big.")
    )
    mailbox.add(DESK, di, RETURNS, mailbox.add(di, DESK, "Any news?", holding))
    [action] = mailbox.learn()
    assert mailbox.examples["It is too big."] == action
    assert "Any news?" not in mailbox.examples


def test_one_off_answers_teach_escalate_and_silence_teaches_no_reply(mailbox):
    mailbox.add(
        DESK, "ed@example.org", "We met in 2019.", mailbox.add("ed@example.org", DESK, "Who are you?")
    )
    mailbox.add("seo@example.net", DESK, "We sell backlinks.")
    mailbox.add("flo@example.org", DESK, "I am away.", Auto_Submitted="auto-replied")
    mailbox.answer_three()
    mailbox.add("gus@example.org", DESK, "This one still waits.")
    [action] = mailbox.learn()
    others = {text: label for text, label in mailbox.examples.items() if label != action}
    assert others == {"Who are you?": "escalate", "We sell backlinks.": "no_reply"}


def test_colleagues_own_addresses_are_the_teams(mailbox):
    mailbox.answer_three(author="Mika <mika@aozora.example>")
    assert len(mailbox.learn()) == 1
    assert mailbox.snapshot.playbook.mailbox.address == "help@aozora.example"


def test_a_sent_folder_alone_is_read_through_its_quotations(mailbox):
    for number, customer in enumerate(CUSTOMERS):
        quoted = f"On 1 March 2026 at 09:00, {customer} wrote:\n> Can I return it?"
        mailbox.add(DESK, customer, f"{RETURNS}\n\n{quoted}", f"<gone{number}@example.org>")
    [action] = mailbox.learn()
    assert mailbox.examples == {"Can I return it?": action}


def test_template_syntax_in_a_reply_stays_text(mailbox):
    reply = 'Type {{ order }} or {% raw %} or {#note} into the "Search" box.'
    mailbox.answer_three(reply)
    [action] = mailbox.learn()
    assert reply in render(mailbox.snapshot, f"{action}/v1.en", {})[1]


def test_an_answer_that_goes_with_a_file_is_reported_and_not_frozen(mailbox):
    mailbox.answer_three("Our price list is attached to this mail.", attachment="prices.pdf")
    assert mailbox.learn() == []
    assert "Goes out with a file" in mailbox.report


def test_since_leaves_older_mail_out(mailbox):
    mailbox.answer_three("Sadly nothing can ever be sent back to us.")
    mailbox.count += 24 * 40
    mailbox.answer_three()
    [action] = mailbox.learn("--since", "2026/04/01", "--address", "Help@Aozora.example")
    assert RETURNS in mailbox.snapshot.files[f"templates/{action}/v1.en.j2"]


def test_a_folder_is_never_overwritten_and_bad_input_names_its_cause(mailbox, tmp_path, monkeypatch):
    def refusal(*arguments):
        with pytest.raises(Refused) as raised:
            learn(*arguments)
        assert not (tmp_path / "new").exists()
        return raised.value.reason

    monkeypatch.delenv("HENSHIN_INBOX_URL", raising=False)
    new = ("--into", tmp_path / "new")
    assert "found none" in refusal(mailbox.folder, *new)
    mailbox.add(CUSTOMERS[0], DESK, "Anybody there?")
    assert "never overwrites" in refusal(mailbox.folder, "--into", mailbox.folder)
    assert "no file or folder" in refusal(tmp_path / "missing.mbox", *new)
    assert "Include the Sent folder" in refusal(mailbox.folder, *new)
    assert "Most is of help@aozora.example" in refusal(mailbox.folder, *new, "--address", "x@example.org")
    assert "HENSHIN_INBOX_URL" in refusal(*new)
