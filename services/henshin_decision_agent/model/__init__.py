"""Deciding with a language model. This file imports no model library, so `local` never loads one."""

from pydantic import Field

from henshin_contracts import Choice, Deliberation
from henshin_runtime.settings import BaseUrl, Environment, SettingsGroup

LOCAL = "local"


class ModelSettings(SettingsGroup):
    model: str = Field(
        default=LOCAL,
        pattern=r"^(local|(google|google-cloud|anthropic|bedrock|openai):\S+)$",
        description="Write local, or a provider and a model, such as google:gemini-3.8-flash.",
    )
    model_url: BaseUrl | None = Field(default=None, description="Write the server's http(s):// address.")
    cascade: bool = Field(default=False, description="Write true or false.")
    judge: bool = Field(default=False, description="Write true or false.")


def failure_of(choice: Choice, deliberation: Deliberation) -> str | None:
    """The cause, where an escalation stands for a model that did not decide."""
    return choice.reason if "model_failed" in deliberation.flags else None


async def check_model(environment: Environment) -> str:
    """Says what decides, after one small request to a model. Raises `Refused` with the cause."""
    settings = ModelSettings.read(environment)
    if settings.model == LOCAL:
        return "The local decider is in use. It needs no key, and no text leaves this machine."
    from henshin_decision_agent.model.probe import probe

    return await probe(settings, environment)
