"""The texts of the pages that a customer sees after following a link."""

from typing import NamedTuple

from henshin_runtime.i18n import Translator, languages


class Notice(NamedTuple):
    title: str
    text: str
    button: str = ""


def notices(_: Translator) -> dict[str, Notice]:
    return {
        "confirm": Notice(
            _("Unsubscribe from promotional mail?"),
            _("You will still get answers to your questions and notices about your orders or account."),
            _("Unsubscribe"),
        ),
        "unsubscribed": Notice(
            _("You are unsubscribed"),
            _("We will send you no more promotional mail. We will still answer when you write to us."),
        ),
        "unavailable": Notice(_("That did not go through"), _("Please reload this page in a few minutes.")),
        "expired": Notice(_("This link has expired"), _("Reply to our mail, and we will help you.")),
        "invalid": Notice(
            _("This link is not valid"), _("Check that you copied all of it, or reply to our mail.")
        ),
    }


def other_languages(language: str) -> dict[str, str]:
    """Each other language's code, and its name for itself."""
    others = [Translator(code) for code in languages() if code != language]
    return {_.language: _.context("name of this language", "English") for _ in others}
