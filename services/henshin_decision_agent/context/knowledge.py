"""Search in the playbook's knowledge pages, by words and, with embeddings, by meaning."""

import re
import sqlite3
import threading
import unicodedata
from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from henshin_contracts import Snapshot
from henshin_contracts.decisions import Passage
from henshin_runtime.embeddings import Embedder, Vectors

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
_RELATED = 0.3
_CLOSE_BEHIND = 0.6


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
    def __init__(self, snapshot: Snapshot, embedder: Embedder | None = None) -> None:
        self._embedder = embedder
        self._passages = [
            Passage(page=path, text=passage)
            for path, page in snapshot.files.items()
            if path.startswith("knowledge/")
            for passage in passages(page)
        ]
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        self._turn = threading.Lock()
        self._db.execute("CREATE VIRTUAL TABLE passages USING fts5(terms, tokenize=porter)")
        self._db.executemany(
            "INSERT INTO passages (rowid, terms) VALUES (?, ?)",
            enumerate(" ".join(terms(passage.text)) for passage in self._passages),
        )

    @cached_property
    def meanings(self) -> Vectors | None:
        """Can take seconds at first."""
        return self._embedder.encode([passage.text for passage in self._passages]) if self._embedder else None

    def search(self, query: str, limit: int = 3) -> list[dict[str, str]]:
        """Finds the passages that match the query, the best first."""
        return [self._passages[number].model_dump() for number, _ in self._scores(query).most_common(limit)]

    def fitting(self, query: str) -> tuple[Passage, ...]:
        """Picks the best three passages for a person, without those that lag far behind the first."""
        best = self._scores(query).most_common(3)
        return tuple(self._passages[number] for number, score in best if score >= _CLOSE_BEHIND * best[0][1])

    def _scores(self, query: str) -> Counter[int]:
        """Scores the passages against the query, in hundredths.

        The best match of words counts as much as a cosine of 0.4.
        """
        wanted = " OR ".join(f'"{term}"' for term in list(dict.fromkeys(terms(query)))[:_MOST_TERMS])
        sql = "SELECT rowid, rank FROM passages WHERE passages MATCH ? ORDER BY rank LIMIT 20"
        with self._turn:
            rows = self._db.execute(sql, (wanted,)).fetchall() if wanted else []
        scores = Counter({number: round(40 * rank / rows[0][1]) for number, rank in rows})
        if self._embedder and self.meanings is not None and query.strip():
            for number, cosine in enumerate(self.meanings @ self._embedder.encode([query])[0]):
                if cosine >= _RELATED or number in scores:
                    scores[number] += round(100 * float(cosine))
        return scores
