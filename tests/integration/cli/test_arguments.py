"""An argument that no request can carry gets a message, and no traceback."""

import os

import pytest

SHIFT_JIS = os.fsdecode("在庫".encode("cp932"))


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("revise", "abcd@12345678", "--to", "a" * 400), "at most 320 characters"),
        (("note", "abcd", "--text", SHIFT_JIS), "not UTF-8"),
        (("assign", "abcd", SHIFT_JIS), "not UTF-8"),
        (("resolve", SHIFT_JIS, "abandon"), "not UTF-8"),
    ],
    ids=["too long", "free text", "bounded text", "case"],
)
async def test_an_argument_that_cannot_be_sent_is_refused_in_words(henshin, arguments, said):
    await henshin.setup()
    ran = await henshin.cli(*arguments)
    assert (ran.code, said in ran.err, "Traceback" in ran.err) == (1, True, False), ran.err[-300:]


async def test_an_empty_state_lists_every_case(henshin):
    await henshin.start("ingest", "approval")
    case = await henshin.submit()
    assert [row["id"] for row in (await henshin.cli("cases", "--state", "", "--json")).rows] == [case]
