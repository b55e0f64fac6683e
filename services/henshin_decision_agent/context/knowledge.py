"""Search in the playbook's knowledge pages."""

import re
import sqlite3
import unicodedata
from collections.abc import Iterator

from henshin_contracts import Snapshot

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"([{_UNSPACED}]+)|[^\W_{_UNSPACED}]+")
_HIRAGANA = re.compile("[\u3040-\u309f]+")
_COMMON = frozenset(
    re.findall(
        r"\w+",
        "a an and are as at be by can do does for from have hello hi how i if in is it me my of on or our "
        "please thank thanks that the this to was we what when will with you your",
    )
)
_PASSAGE = 1200
_MOST_TERMS = 200


def terms(text: str) -> list[str]:
    """Words, and pairs of characters for Japanese, which has no spaces. Grammar is left out."""
    found: list[str] = []
    for match in _WORD.finditer(unicodedata.normalize("NFKC", text).casefold()):
        if run := match[1]:
            pairs = (run[index : index + 2] for index in range(max(len(run) - 1, 1)))
            found += (pair for pair in pairs if not _HIRAGANA.fullmatch(pair))
            found += (word for word in _HIRAGANA.split(run) if len(word) == 1)
        elif match[0] not in _COMMON:
            found.append(match[0])
    return found


def passages(page: str) -> Iterator[str]:
    """Each section under its heading. A long one comes in parts that end at a line or a sentence."""
    for section in re.split(r"(?m)^(?=#{1,6} )", page):
        heading, _, body = section.partition("\n") if section.startswith("#") else ("", "", section)
        for part in re.findall(rf"(?s).{{1,{_PASSAGE}}}(?:\Z|\n|。|\. )|.{{1,{_PASSAGE}}}", body.strip()):
            yield f"{heading}\n{part.strip()}".strip()


class Knowledge:
    def __init__(self, snapshot: Snapshot) -> None:
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        self._db.execute(
            "CREATE VIRTUAL TABLE passages USING fts5(terms, page UNINDEXED, text UNINDEXED, tokenize=porter)"
        )
        self._db.executemany(
            "INSERT INTO passages VALUES (?, ?, ?)",
            (
                (" ".join(terms(passage)), path, passage)
                for path, page in snapshot.files.items()
                if path.startswith("knowledge/")
                for passage in passages(page)
            ),
        )

    def search(self, query: str, limit: int = 3) -> list[dict[str, str]]:
        """The best passages first."""
        wanted = list(dict.fromkeys(terms(query)))[:_MOST_TERMS]
        if not wanted:
            return []
        rows = self._db.execute(
            "SELECT page, text FROM passages WHERE passages MATCH ? ORDER BY rank LIMIT ?",
            (" OR ".join(f'"{term}"' for term in wanted), limit),
        )
        return [{"page": page, "text": text} for page, text in rows]
