import pytest

from henshin_runtime.views.search import folded, search_terms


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
