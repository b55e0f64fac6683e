"""Records a colleague's words in a mail as an internal note."""

from henshin_contracts import Noted, Received
from henshin_contracts.message import digest
from henshin_runtime.bus.journal import Journal
from henshin_runtime.telemetry.tracing import event_envelope, in_trace


async def note_from_mail(journal: Journal, received: Received, colleague: str, text: str) -> None:
    """Records the text as a note.

    Safe to repeat. `colleague` comes from `colleague_of`, so the mail was authenticated.
    """
    if text.strip():
        with in_trace(received.traceparent):
            key, by = digest(colleague, text)[:16], f"mail:{colleague}"
            await journal.append(Noted(**event_envelope(received.case), key=key, by=by, text=text.strip()))
