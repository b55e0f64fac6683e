"""What the console's playbook editor asks of other services. Nothing is stored or sent."""

from typing import Literal

from pydantic import Field

from henshin_contracts.message import CaseId, Message
from henshin_contracts.requests import Request

_CHANGES = "The new text of each changed part of the current playbook, such as `template/<action>/en`"


class TemplatePreview(Message):
    part: str = Field(description="Such as `template/<action>/en`")
    faults: tuple[tuple[int, str], ...] = Field(default=(), description="By line. They stop a save.")
    subject: str = ""
    text: str = ""
    variables: tuple[str, ...] = Field(default=(), description="What the template can name")
    unfilled: str = Field(default="", description="Why there is no text, such as a source that is away")


class PreviewEdit(Request[TemplatePreview]):
    """Check and render actions' templates as they would be after an edit."""

    service, name, reply = "executor", "preview_edit", TemplatePreview

    changes: dict[str, str] = Field(description=_CHANGES)
    actions: tuple[str, ...] = Field(description="The actions to render. Every changed template is checked.")


class TriedCase(Message):
    case: CaseId
    before: str = Field(description="The action that the current playbook leads to")
    after: str
    wanted: str | None = Field(default=None, description="The action that people's verdicts point to")
    failed: str = Field(default="", description="Why a model gave no answer")


class TryEdit(Request[TriedCase]):
    """Decide recent mail again, with the current playbook and with an edit of it."""

    service, name, reply = "decision-agent", "try_edit", TriedCase

    changes: dict[str, str] = Field(description=_CHANGES)


class Suggestion(Message):
    action: str = Field(description="An action of the playbook, or a name for a new one")
    new: bool
    description: str = ""
    templates: dict[str, str] = Field(description="By language. Empty where the answer cannot be a template.")
    held_back: Literal["needs_source", "just_changed"] | None = None
    outline: str = Field(default="", description="Of an answer that is held back, with gaps")
    cases: tuple[CaseId, ...] = Field(description="Those that got this answer, newest first")
    customers: int


class Suggest(Request[Suggestion]):
    """New actions and wordings, from the replies that people wrote or edited. The most used first."""

    service, name, reply = "decision-agent", "suggest", Suggestion
