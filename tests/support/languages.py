"""A third language, added as a user would: one .po file beside the others."""

import shutil
from contextlib import contextmanager
from unittest.mock import patch

from henshin_runtime.i18n import catalogues, reasons

FRENCH = """
msgid "Queue"
msgstr "File"

msgid "Approve"
msgstr "Approuver"

msgid "This link is not valid"
msgstr "Ce lien est incorrect"

msgid "Owner: {who}"
msgstr "Responsable : {qui}"

msgid "{n} mail"
msgid_plural "{n} mails"
msgstr[0] "{n} courriel"
msgstr[1] "{n} de courriels"
msgstr[2] "{n} courriels"

msgctxt "name of this language"
msgid "English"
msgstr "Français"

msgctxt "stored reason"
msgid "Taken over by {by}."
msgstr "Repris par {by}."

msgctxt "stored reason"
msgid "The mail is like the playbook's examples of {action}."
msgstr "Le courriel ressemble aux exemples de {action}."
"""


def _forget():
    for cached in (catalogues.languages, catalogues.catalogue, catalogues.translations, reasons._patterns):
        cached.cache_clear()


@contextmanager
def with_french(tmp_path):
    folder = tmp_path / "catalogues"
    folder.mkdir()
    shutil.copy(catalogues.FOLDER / "ja.po", folder)
    (folder / "fr.po").write_text(FRENCH)
    with patch.object(catalogues, "FOLDER", folder):
        _forget()
        try:
            yield folder / "fr.po"
        finally:
            _forget()
