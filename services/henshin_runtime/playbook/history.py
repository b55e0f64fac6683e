"""The playbook's one history, and the rules by which the folder and the console add to it."""

from datetime import datetime
from typing import Literal

from pydantic import AwareDatetime

from henshin_contracts import Snapshot
from henshin_contracts.message import Message, digest
from henshin_runtime.errors import Refused

_KEPT = 100
_NAMED_PARTS = 12


class Entry(Message):
    """One time that a snapshot became the current one."""

    digest: str
    how: Literal["published", "rolled_back", "edited", "restored"] = "published"
    at: AwareDatetime | None = None
    """None for what an earlier release published."""
    by: str = ""
    parts: tuple[str, ...] = ()
    """The first few parts that a person changed in the console."""


class Pulled(Message):
    """What a folder remembers of its last `pull`."""

    snapshot: str
    folder: str
    """`Published.folder` at that time. A later publish outdates this record."""


class Published(Message):
    history: tuple[str, ...] = ()
    """Snapshot digests; the last is the current one. A rollback from the command line drops the last."""
    files: dict[str, str] = {}
    """Where each snapshot ever published lies among the files."""
    templates: dict[str, str] = {}
    """The digest of each template ever published."""
    from_folder: str = ""
    """The snapshot that the folder published last. Earlier releases did not record it."""
    from_console: dict[str, str] = {}
    """The snapshots that the console has made since, each with the digest of its files alone."""
    log: tuple[Entry, ...] = ()

    @property
    def current(self) -> str:
        return self.history[-1] if self.history else ""

    @property
    def folder(self) -> str:
        return self.from_folder or self.current

    @property
    def entries(self) -> tuple[Entry, ...]:
        """The log, oldest first."""
        return self.log or tuple(Entry(digest=one) for one in self.history)

    def last_pull(self, pulled: Pulled | None) -> str | None:
        """The snapshot that a folder pulled, unless something was published since."""
        fresh = pulled and pulled.folder == self.folder and pulled.snapshot in self.files
        return pulled.snapshot if pulled and fresh else None


def is_news(published: Published, snapshot: Snapshot, pulled: Pulled | None, *, force: bool = False) -> bool:
    """Whether a folder has something to publish. Raises `Refused` where it may not."""
    if snapshot.digest == published.folder and (not force or snapshot.digest == published.current):
        return False
    console = published.from_console.get(published.current)
    seen = published.last_pull(pulled) or published.folder
    if not force and seen != published.current and console != snapshot.digest:
        # The folder holds an earlier state of the console's, and nothing of its own.
        if snapshot.digest in published.from_console.values():
            return False
        if console:
            raise Refused(
                "both_changed",
                "The playbook was changed both in this folder and in the console. Run `henshin playbook "
                "pull` to take the console's changes in, and then publish.",
            )
    _templates(published, snapshot)
    return True


def with_snapshot(published: Published, snapshot: Snapshot, file: str, entry: Entry) -> Published:
    """Makes a snapshot the current one. Raises `Refused` where it alters a published template."""
    repeated = published.current == snapshot.digest
    if entry.how == "published":
        folder, console = snapshot.digest, {}
    else:
        made = {snapshot.digest: Snapshot(files=snapshot.files).digest}
        earlier = dict([*published.from_console.items()][-_KEPT:])
        folder, console = published.folder, earlier | made
    entry = entry.model_copy(update={"parts": entry.parts[:_NAMED_PARTS]})
    return Published(
        history=published.history if repeated else (*published.history, snapshot.digest)[-_KEPT:],
        files=published.files | {snapshot.digest: file},
        templates=published.templates | _templates(published, snapshot),
        from_folder=folder,
        from_console=console,
        log=published.entries if repeated else (*published.entries, entry)[-_KEPT:],
    )


def stepped_back(published: Published, at: datetime, by: str) -> Published:
    if len(published.history) < 2:
        raise Refused("no_earlier_playbook", "No earlier playbook was published, so none can return.")
    entry = Entry(digest=published.history[-2], how="rolled_back", at=at, by=by)
    log = (*published.entries, entry)[-_KEPT:]
    return published.model_copy(
        update={"history": published.history[:-1], "from_folder": published.folder, "log": log}
    )


def _templates(published: Published, snapshot: Snapshot) -> dict[str, str]:
    templates = {path: digest(text) for path, text in snapshot.files.items() if path.startswith("templates/")}
    for path, content in templates.items():
        if published.templates.get(path, content) != content:
            raise Refused(
                "template_changed",
                f"{path} has changed since it was published, and a published version never changes. "
                "Put the new text in the next version's file and raise the action's `version`.",
            )
    return templates
