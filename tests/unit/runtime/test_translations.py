from datetime import UTC, datetime

import pytest
from babel.messages import Message

from henshin_approval.console.formatter import Formatter
from henshin_runtime.i18n import Translator, browser_language, catalogues, translate_reason
from henshin_runtime.i18n.catalogues import fields_match, forms, read_catalogue
from infra import translations
from infra.translations import Key, extract, messages_in, stored_reasons, updated
from tests.support.languages import with_french

CATALOGUES = sorted(catalogues.FOLDER.glob("*.po"))


@pytest.fixture(scope="module")
def messages():
    return extract() | stored_reasons()


@pytest.fixture
def french(tmp_path):
    with with_french(tmp_path) as path:
        yield path


def test_every_message_has_japanese(messages):
    japanese = [one for one in read_catalogue(catalogues.FOLDER / "ja.po") if not one.fuzzy]
    assert len(messages) > 400
    assert messages - {Key(one.id, one.context) for one in japanese if all(forms(one.string))} == set()


@pytest.mark.parametrize("path", CATALOGUES, ids=lambda path: path.name)
def test_translations_have_the_fields_of_their_english(path):
    translated = [one for one in read_catalogue(path) if one.id and any(forms(one.string))]
    assert [one.id for one in translated if not fields_match(one)] == []


@pytest.mark.parametrize("path", CATALOGUES, ids=lambda path: path.name)
def test_a_catalogue_has_no_stale_entry_and_is_as_make_translations_writes_it(path, messages):
    assert {Key(one.id, one.context) for one in read_catalogue(path) if one.id} - messages == set()
    assert path.read_text().splitlines() == updated(path, messages).splitlines(), "Run `make translations`."


@pytest.mark.parametrize("translation", ["", "{m:,}", "{n}", "{n:,} {more}", "{n:,", "{n.real:,}"])
def test_a_lost_renamed_or_broken_field_is_a_mismatch(translation):
    assert fields_match(Message("{n:,} tokens", "{n:,} jetons"))
    assert not fields_match(Message("{n:,} tokens", translation))


def test_messages_are_found_in_python_and_in_templates(tmp_path):
    calls = '_("A {x}", x=1)', '_.plural("{n} b", "{n} bs", 2)', '_.context("c", "D")'
    (tmp_path / "a.py").write_text("\n".join([*calls, 'stored_reason("E " "f.")', "f\"{_('G')}\""]))
    (tmp_path / "a.html").write_text("".join(f"<p>{{{{ {call} }}}}</p>" for call in calls))
    both = {Key("A {x}"), Key(("{n} b", "{n} bs")), Key("D", "c")}
    assert set(messages_in(tmp_path / "a.html")) == both
    assert set(messages_in(tmp_path / "a.py")) == both | {Key("E f.", "stored reason"), Key("G")}


def test_a_translator_is_found_under_each_name_that_it_has(tmp_path):
    (tmp_path / "a.py").write_text('visit.formatter("A")\nself._translator("B")')
    assert set(messages_in(tmp_path / "a.py")) == {Key("A"), Key("B")}


def test_text_that_cannot_be_extracted_is_refused(tmp_path):
    (tmp_path / "a.py").write_text('\n_(f"Hello {name}")')
    with pytest.raises(SystemExit, match=r"a\.py:2: give _\(\) literal text"):
        list(messages_in(tmp_path / "a.py"))


def test_an_update_drops_unused_messages_but_keeps_stored_reasons_and_fills_an_empty_file(
    french, monkeypatch
):
    german = french.with_name("de.po")
    german.touch()
    monkeypatch.setattr(translations, "FOLDER", french.parent)
    monkeypatch.setattr(translations, "extract", lambda: {Key(("{n} mail", "{n} mails"))})
    translations.main()
    assert read_catalogue(french).get("Queue") is None
    assert translate_reason("Taken over by Zoé.", "fr") == "Repris par Zoé."
    assert Translator("fr").plural("{n} mail", "{n} mails", 2) == "2 courriels"
    assert read_catalogue(german).get("{n} mail").string == ("", "")
    assert Translator("de").plural("{n} mail", "{n} mails", 2) == "2 mails"


@pytest.mark.parametrize(
    ("language", "expected"),
    [("en", ["0 mails", "1 mail", "2 mails"]), ("fr", ["0 courriel", "1 courriel", "2 courriels"])],
)
def test_each_language_has_its_own_plural_rule(french, language, expected):
    assert [Translator(language).plural("{n} mail", "{n} mails", n) for n in range(3)] == expected


def test_what_a_catalogue_lacks_or_gets_wrong_is_shown_in_english(french):
    _ = Translator("fr")
    assert (_("Queue"), _("Statistics"), _("Owner: {who}", who="Zoé")) == ("File", "Statistics", "Owner: Zoé")
    assert Translator("../ja")("Queue") == Translator("")("Queue") == "Queue"
    assert browser_language("de, fr-CA;q=0.8, en;q=0.5") == browser_language("", ["de", "fr"]) == "fr"


def test_a_time_is_written_as_the_language_does(french):
    at = datetime(2026, 9, 2, 4, 5, tzinfo=UTC)
    assert [Formatter(language).time(at) for language in ("en", "ja", "fr")] == [
        "2 Sep 2026, 04:05 UTC",
        "2026年9月2日 04:05 UTC",
        "2 sept. 2026, 04:05 UTC",
    ]
