"""Turns the events that are worth reporting into notices. A notice holds no mail content."""

from pydantic import AwareDatetime

from henshin_contracts import Noted, Observed, Parked, Reminded, Settled
from henshin_contracts.message import Message


class Notice(Message):
    case: str
    what: str
    result: str
    code: str
    trace_id: str
    at: AwareDatetime
    mailbox: str | None = None
    """Only an alert about a mailbox names one."""


def notice_of(event: Settled | Observed | Parked | Noted | Reminded) -> Notice | None:
    match event:
        case Settled():
            result, code = str(event.result), event.code
        case Observed(effect="bounced" | "complained" | "late_result"):
            result, code = event.effect, ""
        case Parked():
            result, code = "parked", event.consumer
        case Noted() if event.mentions:
            result, code = "mentioned", ",".join(event.mentions)
        case Reminded():
            result, code = "reminder", event.cause
        case _:
            return None
    what = f"{event.name}-{event.slot}"
    return Notice(case=event.case, what=what, result=result, code=code, trace_id=event.trace_id, at=event.at)
