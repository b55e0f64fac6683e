"""Passes `Consult` to the assistant. This file imports no model library, so `local` never loads one."""

from collections.abc import AsyncIterator
from typing import TYPE_CHECKING

from faststream.nats import NatsRouter

from henshin_contracts.chat import ChatReply, Consult
from henshin_decision_agent.assistant.mail_index import MailIndex
from henshin_decision_agent.model import LOCAL, ModelSettings
from henshin_decision_agent.model.token_budget import DailyTokenBudget
from henshin_runtime.app.service import Service
from henshin_runtime.errors import Refused
from henshin_runtime.i18n import stored_reason
from henshin_runtime.settings import Environment
from henshin_runtime.views.statistics import Statistics
from henshin_runtime.views.view import Projection, View

if TYPE_CHECKING:
    from henshin_decision_agent.model.providers import Connection

NEEDS_A_MODEL = stored_reason(
    "The assistant needs a language model, and the local decider is in use. "
    "Set HENSHIN_MODEL, for example to google:gemini-3.8-flash, and start the decision-agent again."
)


def projections(environment: Environment) -> list[Projection]:
    """What the assistant's tools read. Without a model, no mail pays for them."""
    return [] if ModelSettings.read(environment).model == LOCAL else [MailIndex(), Statistics()]


def assistant_router(
    service: Service, view: View, connection: "Connection | None", daily_budget: DailyTokenBudget
) -> NatsRouter:
    router, supervisor = NatsRouter(), None
    if connection:
        from henshin_decision_agent.assistant.supervisor import Supervisor, standard_toolbox

        supervisor = Supervisor(service, view, connection, daily_budget, standard_toolbox())

    @router.subscriber(**service.answers(Consult))
    async def consult(request: Consult) -> AsyncIterator[ChatReply]:
        if supervisor is None:
            raise Refused("needs_a_model", NEEDS_A_MODEL)
        return supervisor.answer(request)

    return router
