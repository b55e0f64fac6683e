from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from henshin_decision_agent.learning.examples import masked_questions
from henshin_decision_agent.learning.finder import find_answers
from henshin_decision_agent.learning.pairs import Pair

NAMES = ["Ann Reed", "Bo Lind", "Cy Moss", "Di Park", "Ed Voss", "Flo Webb", "Gus Hale", "Hal Ito"]
SHIPPING = "Shipping costs {} yen within Japan. Parcels leave our warehouse on the next working day."
RETURNS = "You can return any item within 30 days. Print the label at https://shop.example/returns first."


def history(*replies, question="How much is shipping?", names=NAMES, language="en", start=0):
    return [
        Pair(
            question,
            f"Hi {name.split()[0]},\n\nThanks for getting in touch.\n\n{reply}\n\nBest regards,\nMika"
            if language == "en"
            else f"{name} 様\n\nお世話になっております。\n\n{reply}\n\n青空商店 佐藤",
            f"{name.replace(' ', '.').lower()}@example.org",
            datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=start + day),
            language,
            name,
        )
        for day, (name, reply) in enumerate(zip(names, replies, strict=False))
    ]


def texts(pairs):
    return [answer.texts for answer in find_answers(pairs).answers]


def test_an_answer_recurs_at_three_customers_and_loses_its_greeting_and_signature():
    assert texts(history(*[RETURNS] * 2)) == []
    assert texts(history(*[RETURNS] * 3)) == [{"en": RETURNS}]


def test_no_pairs_and_empty_replies_give_no_answer():
    assert texts([]) == []
    assert texts(history("", "", "", question="")) == []


def test_a_changed_price_is_taken_at_its_newest():
    pairs = history(*(SHIPPING.format(price) for price in (500, 500, 500, 500, 500, 650, 650)))
    assert texts(pairs) == [{"en": SHIPPING.format(650)}]


def test_a_figure_that_only_the_last_customer_got_freezes_neither_figure():
    [answer] = find_answers(history(*(SHIPPING.format(price) for price in (500, 500, 500, 500, 650)))).answers
    assert (answer.held_back, answer.texts) == ("just_changed", {})


def test_an_answer_that_differs_by_customer_needs_a_source_and_shows_no_number():
    replies = (f"Your order A-10{n}7 left our warehouse and arrives on {n + 3} May." for n in range(5))
    [answer] = find_answers(history(*replies)).answers
    assert (answer.held_back, answer.texts) == ("needs_source", {})
    assert answer.outline == "Your order … left our warehouse and arrives on … May."


def test_a_line_that_one_customer_always_gets_stays_out():
    regular = history(
        *[f"{RETURNS} Your gate code is still the blue one."] * 8, names=["Zed Orr"] * 8, start=9
    )
    assert texts(history(*[RETURNS] * 3) + regular) == [{"en": RETURNS}]
    assert texts(regular) == []


def test_a_promise_to_reply_is_no_answer():
    findings = find_answers(history(*["Let me check with the warehouse and get back to you."] * 5))
    assert (findings.answers, findings.holding) == ((), frozenset(range(5)))


def test_the_same_answer_in_two_languages_is_one():
    japanese = "返品は30日以内に承ります。ラベルは https://shop.example/returns から印刷できます。"
    pairs = history(*[RETURNS] * 3, question="Can I return this?") + history(
        *[japanese] * 3, question="返品できますか。", names=["田中 一", "鈴木 花", "高橋 空"], language="ja"
    )
    [answer] = find_answers(pairs).answers
    assert answer.texts == {"en": RETURNS, "ja": japanese}
    assert "return" in answer.name


def test_a_price_that_was_withdrawn_is_not_kept():
    free = "Shipping costs nothing within Japan. Parcels leave our warehouse on the next working day."
    assert texts(history(*[SHIPPING.format(500)] * 6, free, free)) == [{"en": free}]


def test_a_language_last_used_before_a_price_changed_is_left_out():
    japanese = history(
        *["送料は全国一律500円です。"] * 3,
        question="送料はいくら？",
        names=["田中 一", "鈴木 花", "高橋 空"],
        language="ja",
    )
    english = history(*(SHIPPING.format(price) for price in (500, 500, 650, 650)), start=5)
    assert texts(japanese + english) == [{"en": SHIPPING.format(650)}]


def test_a_remark_that_one_off_answers_share_is_no_answer():
    answers = (
        "The teapot was glazed in Mashiko.",
        "Our van cannot cross that bridge.",
        "Wool pills if rubbed.",
    )
    assert texts(history(*(f"{one} Get well soon." for one in answers))) == []


def test_a_name_inside_a_sentence_stays_out_even_where_two_customers_share_it():
    names = ["Ann Reed", "Ann Moss", "Bo Lind"]
    replies = (f"You can return any item within 30 days, {name.split()[0]}." for name in names)
    assert texts(history(*replies, names=names)) == [{"en": "You can return any item within 30 days."}]


def test_embeddings_join_two_languages_that_share_no_figure():
    pairs = history(*["Sadly we never engrave anything."] * 3, question="Do you engrave?") + history(
        *["名入れは承っておりません。"] * 3,
        question="名入れは？",
        names=["田中 一", "鈴木 花", "高橋 空"],
        language="ja",
    )
    assert len(find_answers(pairs).answers) == 2
    [answer] = find_answers(pairs, lambda texts: np.ones((len(texts), 1))).answers
    assert set(answer.texts) == {"en", "ja"}


@pytest.mark.parametrize(
    ("question", "name", "example"),
    [
        ("Hi,\n\nWhere is order A-1042?\n\nThanks,\nAnn", "Ann Reed", "Where is order A-0000?"),
        ("My son Tariq wrote from t@example.org.", "", "My son *** wrote from ***."),
        ("Send it to 12 Larch Road, SW1A 1AA.", "", "Send it to ***, ***."),
        (
            "reed here, my card 4111 1111 1111 1111 failed",
            "Ann Reed",
            "*** here, my card 0000 0000 0000 0000 failed",
        ),
        ("=cmd broke the export", "", "cmd broke the export"),
        ("田中の名前で東京都港区芝1-2-3に送ってください。", "田中太郎", "***の名前で***に送ってください。"),
        ("佐藤さんから仕様を聞きました。", "", "***さんから仕様を聞きました。"),
    ],
)
def test_an_example_keeps_the_question_and_hides_who_asked(question, name, example):
    assert masked_questions([(question, "a@example.org", name)]) == [example]
