"""One small request that shows whether the model is reachable and can call a tool."""

import time
from contextlib import aclosing

from pydantic import BaseModel
from pydantic_ai import Agent

from henshin_contracts.playbook import Budgets
from henshin_decision_agent.model import ModelSettings
from henshin_decision_agent.model.providers import connect
from henshin_decision_agent.model.session import ModelSession
from henshin_runtime.settings import Environment


class Readiness(BaseModel):
    ready: bool


async def probe(settings: ModelSettings, environment: Environment) -> str:
    async with aclosing(connect(settings, environment)) as connection:
        started = time.monotonic()
        session = ModelSession(connection, Budgets(steps=2, seconds=15), wait_for_service=False)
        await session.run(Agent(name="probe", output_type=Readiness), "Say that you are ready.", None)
        return f"{connection.name} answered in {time.monotonic() - started:.1f} s."
