from datetime import UTC, datetime
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from henshin_approval.slack.chat_posts import own_words, post_of
from henshin_contracts.chat import Export, ExportFilter, Offer, Preparation, Prose, ToolStarted
from henshin_decision_agent.assistant.supervisor import earlier_conversation
from henshin_decision_agent.assistant.tools.analysis import invented
from henshin_decision_agent.assistant.tools.calculator import evaluate, written
from henshin_decision_agent.assistant.tools.mail import cut
from henshin_decision_agent.model.masking import Mask
from henshin_runtime.errors import Refused
from henshin_runtime.stores.assistant_chats import ChatTurn


@pytest.mark.parametrize(
    ("expression", "exact"),
    [
        ("0.1 + 0.2", "0.3"),
        ("1,280 × 1.08", "1382.4"),
        ("（１２＋３）÷４", "3.75"),
        ("2^64 + 1", "18446744073709551617"),
        ("-2 ** 2 + 2 ** -2", "-3.75"),
        ("007 // 2 + 7 % 4", "6"),
        ("1 / 3", "1/3"),
    ],
)
def test_the_calculator_is_exact(expression, exact):
    assert written(evaluate(expression))["exact"] == exact


@pytest.mark.parametrize(
    ("code", "expressions"),
    [
        ("too_large", ["9**9**9", "10**300", "0.1**300", "1+" * 300 + "1", "9" * 301]),
        ("not_exact", ["2**0.5"]),
        ("division_by_zero", ["1/0", "0**-1", "1%0"]),
        (
            "bad_expression",
            ["", "abs(1)", "'1'", "1,5", "1 2", "2²", "1e9", "...", "(" * 240 + "1" + ")" * 240],
        ),
    ],
)
def test_the_calculator_refuses_with_the_cause(code, expressions):
    for expression in expressions:
        with pytest.raises(Refused) as refused:
            evaluate(expression)
        assert refused.value.code == code, expression


@given(st.text("0123456789.,+-*/%() ", max_size=20))
def test_any_expression_gives_its_exact_value_or_a_refusal(expression):
    try:
        value = evaluate(expression)
    except Refused:
        return
    assert Fraction(written(value)["exact"]) == value


def test_a_figure_may_be_rounded_but_not_made_up():
    sources = ["{'denied': 1204, 'percent': 66.7, 'first_day': '2026-03-09', 'p90': -4}"]
    assert invented("1,204件 (６７%) since 2026-03-02 or 3月2日, 4 fewer.", sources) == []
    assert invented("9 cases, 90 more, 66.75% and 66%", sources) == ["9", "90", "66.75", "66"]


def test_the_figures_sent_back_to_the_analyst_hold_no_part_of_an_identifier():
    assert invented("Card 4242 4242 4242 4242 and 090-1234-5678 had 7 denials.", []) == ["7"]


def test_a_thread_s_memory_leaves_identifiers_whole_for_the_mask():
    def remembered(*parts):
        turn = ChatTurn(at=datetime.now(UTC), by="cli:ana", text="Go", parts=parts)
        return Mask().hide(earlier_conversation([turn]))

    nested = {"request": {"wishes": "Call 090\u30001234\u30005678"}}
    assert "Call [PHONE_1]" in remembered(ToolStarted(call=1, tool="plan", arguments=nested))
    assert remembered(Prose(text="x" * 11_957 + " 4242 4242 4242 4242")).endswith("x ")


def test_an_offer_s_id_fits_only_what_it_prepares():
    shown, other = (Preparation(case="a" * 16, action="refund", arguments={"yen": n}) for n in (1, 9))
    offer = Offer(id=Offer.id_for("0" * 12, shown), text="Go?", button="Go", prepares=shown)
    assert Offer.model_validate_json(offer.model_dump_json()) == offer
    for id, prepares in ((offer.id, other), (offer.id, None), (Offer.id_for("0" * 12, None), shown)):
        with pytest.raises(ValidationError, match="what the offer prepares"):
            Offer(id=id, text="Go?", button="Go", prepares=prepares)


def test_a_cut_leaves_no_part_of_an_identifier():
    assert cut("Card 4242 4242 4242 4242 thanks", 20) == "Card  […]"
    assert cut("Write to alex@example.org", 16) == "Write to  […]"


def test_slack_s_markup_is_taken_out_of_a_person_s_words():
    typed = "<@U1> Send <https://a.example/x?a=1&amp;b=2> &amp;lt; <http://b.example|b.example> <https://c.example|this>"
    assert own_words(typed) == "Send https://a.example/x?a=1&b=2 &lt; b.example this (https://c.example)"


def test_a_long_answer_is_split_without_loss_and_an_export_links_to_the_route():
    words = "line\n" * 500 + "😀" * 3500
    blocks = post_of(Prose(text=words), "en", "").blocks
    assert "".join(block["text"]["text"] for block in blocks).replace("\n", "") == words.replace("\n", "")
    export = Export(message="Here.", params=(ExportFilter(state="sent"),))
    assert "http://h/export?state=sent" in str(post_of(export, "en", "http://h").blocks)


@pytest.mark.parametrize("case", ["ab09012345678cdef012", "09012345678abcdef012", "f4111111111111111abc"])
def test_no_part_of_a_cases_id_is_masked(case):
    assert Mask().hide(f"Case {case}: call 09012345678") == f"Case {case}: call [PHONE_1]"
