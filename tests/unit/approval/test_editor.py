import pytest

from henshin_approval.console.editor import combine

HOURS = "Hello,\n\nWe open at ten.\n\nAozora Goods"


@pytest.mark.parametrize(
    ("text", "combined"),
    [
        ("", HOURS),
        (HOURS, HOURS),
        ("Hello,\n\nIt has shipped.", "Hello,\n\nIt has shipped.\n\nWe open at ten.\n\nAozora Goods"),
        (
            "Hello,\n\nIt has shipped.\n\nAozora Goods\n",
            "Hello,\n\nIt has shipped.\n\nWe open at ten.\n\nAozora Goods",
        ),
    ],
)
def test_two_replies_share_one_greeting_and_one_signature(text, combined):
    assert combine(text, HOURS) == combined
