import base64
from datetime import UTC, datetime, timedelta

import pytest

from henshin_contracts.identity import address_key
from henshin_ingest.effects.clicks import scanner_sign, with_case
from henshin_runtime.errors import Misconfigured
from henshin_runtime.settings import Settings
from henshin_runtime.signing.links import Links
from henshin_runtime.signing.verdicts import create_keys

EXPIRES = datetime(2030, 1, 1, tzinfo=UTC)
BROWSER = {"user-agent": "Mozilla/5.0 (iPhone; CPU iPhone OS 18_0 like Mac OS X) Safari/604.1"}


def links_in(folder):
    create_keys(folder)
    return Links(Settings.read({"HENSHIN_DATA": str(folder)}))


def token(url):
    return url.rpartition("/")[2]


def test_only_an_unchanged_link_of_our_own_and_of_the_right_kind_is_read(tmp_path):
    links = links_in(tmp_path)
    good = token(links.action("c1", "https://shop.example.com/支払い", EXPIRES))
    assert links.read_action(good) == ("c1", "https://shop.example.com/支払い", EXPIRES)
    changed = [good[:n] + ("a" if good[n] != "a" else "b") + good[n + 1 :] for n in range(len(good))]
    assert not any(map(links.read_action, [*changed, good[:-1], "", ".", "é.é"]))
    assert links.read_unsubscribe(good) is None
    assert links_in(tmp_path / "other").read_action(good) is None


def test_an_unsubscribe_link_holds_no_address_and_outlives_a_rotation(tmp_path):
    old = token(links_in(tmp_path).unsubscribe("c1", "Alex@example.org"))
    assert b"example" not in base64.urlsafe_b64decode(old.partition(".")[0] + "==")
    secret = tmp_path / "keys/links/secret"
    assert secret.stat().st_mode & 0o077 == 0
    secret.rename(secret.with_suffix(".1"))
    rotated = links_in(tmp_path)
    assert token(rotated.unsubscribe("c1", "Alex@example.org")) != old
    assert rotated.read_unsubscribe(old) == ("c1", address_key("alex@example.org"))


def test_an_empty_secret_signs_nothing(tmp_path):
    links_in(tmp_path)
    (tmp_path / "keys/links/secret").write_text("")
    with pytest.raises(Misconfigured, match="keys/links"):
        links_in(tmp_path)


def test_the_case_joins_the_targets_own_query_before_its_fragment():
    assert (
        with_case("https://a.example/p?o=A%2F1#top", "c1")
        == "https://a.example/p?o=A%2F1&henshin_case=c1#top"
    )


@pytest.mark.parametrize(
    ("method", "headers", "seconds", "marked"),
    [
        ("GET", BROWSER, 60, False),
        ("GET", BROWSER, 2, True),
        ("HEAD", BROWSER, 60, True),
        ("GET", BROWSER | {"sec-purpose": "prefetch;prerender"}, 60, True),
        ("GET", {}, 60, True),
        ("GET", {"user-agent": "Mozilla/5.0 (compatible; bingbot/2.0)"}, 60, True),
    ],
)
def test_a_click_that_may_be_a_scanners_is_marked(method, headers, seconds, marked):
    assert bool(scanner_sign(method, headers, timedelta(seconds=seconds))) == marked
