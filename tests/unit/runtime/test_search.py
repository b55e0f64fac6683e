import random
import sqlite3

import pytest

from henshin_runtime.views.search import folded, holds_term, search_terms, searched_text


def finds(query, text):
    return all(term in folded(text) for term in search_terms(query))


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("山田太郎", "山田　太郎"),
        ("山田 太郎", "山田太郎"),
        ("ﾔﾏﾀﾞﾀﾛｳ", "ヤマダ タロウ"),
        ("didn't", "It didn\u2019t come"),
        ("O\u2019Brien", "o'brien"),
        ('"cast iron" teapot', "A teapot of Cast\n iron"),
        ("\u201ccast iron\u201d", "cast iron"),
        ("「山田 太郎」", "山田太郎様"),
        ('12" pan', 'A pan, 12" wide'),
    ],
)
def test_a_search_finds_what_was_meant(query, text):
    assert finds(query, text)


@pytest.mark.parametrize(("query", "text"), [('"iron cast"', "cast iron"), ("notable", "not able")])
def test_a_phrase_keeps_its_order_and_english_its_spaces(query, text):
    assert not finds(query, text)


def test_the_sql_finds_a_term_exactly_where_a_part_holds_it():
    rng, db = random.Random(1), sqlite3.connect(":memory:")

    def text(most):
        return "".join(rng.choices("aq@*[?]%返品é", k=rng.randint(1, most)))

    for _ in range(2000):
        parts, term = [text(12) for _ in range(3)], text(3)
        test, values = holds_term(":text", "term", term)
        stored = searched_text(["\0", *parts]).encode()
        (found,) = db.execute(f"SELECT {test}", {"text": stored, **values}).fetchone()
        # Japanese joins across a line break, so two parts can make a term that neither holds.
        assert found or not any(term in part for part in parts)
        assert bool(found) == (term.encode() in stored)
