import pytest

from henshin_contracts import Snapshot
from henshin_executor.prepare.rendering import render
from henshin_executor.prepare.sender_names import sender_values

PLAYBOOK = """
[mailbox]
address = "support@example.com"
name = "Aozora"
greeting.en = "Hi {{ sender.first_name or 'there' }},"
greeting.ja = "{{ sender.name ~ ' 様' if sender.name else 'お客様' }}"
signature.en = "{{ mailbox.name }}"
"""
SNAPSHOT = Snapshot(
    files={
        "playbook.toml": PLAYBOOK,
        "templates/a/v1.en.j2": "{{ greeting }}\n\nYes.\n\n{{ signature }}\n",
        "templates/a/v1.ja.j2": "{{ greeting }}\n\nはい。",
    }
)


@pytest.mark.parametrize(
    ("shown", "name", "first"),
    [
        ("Anna Smith", "Anna Smith", "Anna"),
        ("Smith, Anna", "Anna Smith", "Anna"),
        ("anna o'neil", "Anna O'Neil", "Anna"),
        ("Dr. José Núñez (Acme)", "José Núñez", "José"),
        ("TANAKA Yuki", "TANAKA Yuki", "Yuki"),
        ("J. Smith", "J. Smith", "J. Smith"),
        ("'Anna Smith' via Support", "Anna Smith", "Anna"),
        ("田中　太郎", "田中 太郎", "田中 太郎"),
        ("佐々木 花（青空商事）", "佐々木 花", "佐々木 花"),
        ("山田様", "山田", "山田"),
    ],
)
def test_a_name_is_greeted_however_it_is_written(shown, name, first):
    assert sender_values(shown) == {"name": name, "first_name": first}


@pytest.mark.parametrize(
    "shown",
    [
        "",
        "anna@example.org",
        "shop.example",
        "https://shop.example",
        "Ring 0120 123 456",
        "{{ mailbox.address }}",
        "<b>Anna</b>",
        "Anna\u202eSmith",
        "Your refund is approved",
        "one two three four five",
        "全額返金いたします",
        "Accounts Team",
        "A" * 41,
    ],
)
def test_what_is_no_name_is_not_repeated(shown):
    assert sender_values(shown) == {"name": "", "first_name": ""}


def test_a_greeting_written_once_has_the_name_or_its_fallback():
    assert render(SNAPSHOT, "a/v1.en", {}, "Anna Smith") == ("", "Hi Anna,\n\nYes.\n\nAozora")
    assert render(SNAPSHOT, "a/v1.en", {}, "shop.example") == ("", "Hi there,\n\nYes.\n\nAozora")
    assert render(SNAPSHOT, "a/v1.ja", {}, "田中 太郎") == ("", "田中 太郎 様\n\nはい。")
    assert render(SNAPSHOT, "a/v1.ja", {}) == ("", "お客様\n\nはい。")


def test_an_older_playbooks_argument_keeps_its_name():
    assert render(SNAPSHOT, "a/v1.ja", {"greeting": "やあ"}) == ("", "やあ\n\nはい。")
