"""Requests about what the local decider has learnt from people's verdicts."""

from pydantic import AwareDatetime, Field

from henshin_contracts.decisions import Basis
from henshin_contracts.events import Unlearned
from henshin_contracts.message import CaseId, Message
from henshin_contracts.requests import Request, UserName


class Lesson(Message):
    """What people's verdicts say about one mail."""

    case: CaseId
    at: AwareDatetime
    by: str
    subject: str
    proposed: str
    action: str
    basis: Basis = Field(
        description="`chosen`: the action was approved, reworded or picked. `denied`: the proposal was. "
        "`by_hand`: an escalation got no action. `unused`: a person wrote something else than the proposal."
    )


class ListCorrections(Request[Lesson]):
    """The lessons that the decider learns from and that differ from its own choice, newest first."""

    service, name, reply = "approval", "corrections", Lesson

    everything: bool = Field(default=False, description="Also those that agree with its choice")


class UndoCorrection(Request[Unlearned]):
    """Stop learning from a case."""

    service, name, reply = "approval", "undo_correction", Unlearned

    case: str = Field(description="A case id, or a unique start of one")
    user: UserName


class DeciderStatus(Message):
    in_use: bool = Field(default=True, description="False where a model decides alone")
    examples: int = 0
    lessons: int = 0
    answers: float = Field(
        default=0, description="The share of its answerable examples that it answers when each is left out"
    )
    warnings: tuple[str, ...] = ()


class ShowDecider(Request[DeciderStatus]):
    """How the local decider stands."""

    service, name, reply = "decision-agent", "decider", DeciderStatus
