"""Reads the files under knowledge/, and names those that are left out."""

from collections.abc import Iterator
from pathlib import Path

from henshin_contracts import Playbook
from henshin_runtime.documents import read_document
from henshin_runtime.errors import Misconfigured
from henshin_runtime.sources.csv_tables import read_text

_TEXTS = (".md", ".markdown", ".txt")
_DOCUMENTS = (".docx", ".doc", ".odt", ".rtf", ".pdf")
_MOST_CHARACTERS = 1_000_000
_CAUSES = {
    "password": "it has a password. Save it without one",
    "scan": "its pages are pictures. Run text recognition on it",
    "too_many_pages": "it has more than 100 pages. Split it",
    "too_large": "it is larger than 25 MB. Split it",
    "too_long": "it has more than a million characters. Split it",
}


def read_knowledge(folder: Path, playbook: Playbook) -> dict[str, str]:
    """Each file's text, by its path in the playbook."""
    wanted = (path for path in _files(folder) if _is_read(path, playbook))
    return {path.relative_to(folder).as_posix(): _text(path) for path in wanted}


def skipped_knowledge(folder: Path, playbook: Playbook) -> Iterator[str]:
    for path in _files(folder):
        if path.suffix.lower() not in _TEXTS + _DOCUMENTS:
            yield f"{path}: it is left out. Knowledge can be Markdown, text, Word or PDF."
        elif not _is_read(path, playbook):
            yield f"{path}: it is left out. To read it, put documents = true under [knowledge]."


def _files(folder: Path) -> list[Path]:
    """Lists knowledge/, without hidden files and the lock files of open Word documents."""
    found = folder.glob("knowledge/**/*")
    return sorted(path for path in found if path.is_file() and not path.name.startswith((".", "~$")))


def _is_read(path: Path, playbook: Playbook) -> bool:
    return path.suffix == ".md" or (
        playbook.knowledge.documents and path.suffix.lower() in _TEXTS + _DOCUMENTS
    )


def _text(path: Path) -> str:
    if path.suffix.lower() in _TEXTS:
        return read_text(path)
    try:
        document = read_document(path.read_bytes(), characters=_MOST_CHARACTERS)
    except OSError as error:
        raise Misconfigured(f"{path}: cannot be read: {error.strerror}.") from None
    # A cover that is only a picture is no reason to refuse the rest.
    if document.unread and not (document.unread == "scan" and document.text):
        cause = _CAUSES.get(document.unread, "it is damaged, or too complex. Save it again")
        raise Misconfigured(f"{path}: cannot be read: {cause}, or move it out of knowledge/.")
    return document.text.replace("\r\n", "\n")
