"""The one way to a model: masked, within budget, traced and counted."""

import asyncio
import random
import time
from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from typing import Any, TypeVar

from opentelemetry.trace import SpanKind
from prometheus_client import Counter
from pydantic_ai import Agent, BinaryContent, UsageLimits
from pydantic_ai.exceptions import (
    AgentRunError,
    ContentFilterError,
    ModelAPIError,
    ModelEmptyResponseError,
)
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    RetryFeedbackPart,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings
from pydantic_core import to_json, to_jsonable_python

from henshin_contracts import Usage
from henshin_contracts.playbook import Budgets
from henshin_decision_agent.model import failures
from henshin_decision_agent.model.masking import Mask
from henshin_decision_agent.model.providers import Connection
from henshin_decision_agent.model.token_budget import DailyTokenBudget
from henshin_runtime.errors import Refused
from henshin_runtime.telemetry.tracing import span

D = TypeVar("D")
T = TypeVar("T")

TOKENS = Counter("henshin_model_tokens", "Tokens used", ["model", "type"])
COST = Counter("henshin_model_cost_usd", "Estimated cost, where the price is known", ["model"])
REQUESTS = Counter("henshin_model_requests", "Requests to a model, by how they went", ["model", "outcome"])

_LONGEST_REPLY = 4096
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 20
_BYTES_A_TOKEN = 3
_PICTURE = " " * 2000 * _BYTES_A_TOKEN


class ModelSession(WrapperModel):
    """All the model work for one decision or one question. Its agents share one mask and one budget.

    Agents and their tools see real values; only the wire carries placeholders.
    """

    def __init__(
        self,
        connection: Connection,
        budgets: Budgets,
        daily_budget: DailyTokenBudget | None = None,
        *,
        wait_for_service: bool = True,
    ) -> None:
        super().__init__(connection.model)
        self.mask = Mask()
        self.usage = Usage()
        self._connection = connection
        self._budgets = budgets
        self._daily_budget = daily_budget
        self._patient = wait_for_service
        self._deadline = time.monotonic() + budgets.seconds
        self._as_said: dict[str, ToolCallPart] = {}

    async def run(self, agent: Agent[D, T], prompt: str, deps: D, pictures: Sequence[bytes] = ()) -> T:
        """Runs an agent and returns its output.

        Raises `Refused`, with a reason for a person, however the model fails.
        """
        images = [BinaryContent(one, media_type="image/jpeg") for one in pictures]
        asked: str | list[str | BinaryContent] = [prompt, *images] if images else prompt
        with span(f"invoke_agent {agent.name}", self._about("invoke_agent")) as current:
            current.set_attribute("gen_ai.agent.name", agent.name or "")
            try:
                async with asyncio.timeout(self._deadline - time.monotonic()):
                    limits = UsageLimits(request_limit=None)
                    return (await agent.run(asked, deps=deps, model=self, usage_limits=limits)).output
            except TimeoutError:
                raise self._over("seconds", f"{self._budgets.seconds:g}") from None
            except AgentRunError:
                raise failures.invalid_output() from None

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        # The library counts repairs for each tool apart.
        if sum(map(_asks_for_repair, messages)) > 1:
            raise failures.invalid_output()
        if self.usage.requests >= self._budgets.steps:
            raise self._over("steps", str(self._budgets.steps))
        masked = [self._masked(message) for message in messages]
        expected = _expected_tokens(masked, model_request_parameters)
        room = min(_LONGEST_REPLY, self._budgets.tokens - self._spent - expected)
        if room <= 0:
            raise self._over("tokens", f"{self._budgets.tokens:,}")
        settings: ModelSettings = {**(model_settings or {}), "max_tokens": room}
        before = self._spent
        day = await self._daily_budget.reserve(expected + room) if self._daily_budget else None
        try:
            response = await self._ask(masked, settings, model_request_parameters)
        finally:
            if self._daily_budget and day:
                self._daily_budget.settle(day, reserved=expected + room, used=self._spent - before)
        if refusal := failures.unusable(response):
            raise refusal
        return replace(response, parts=[self._restored(part) for part in response.parts])

    async def _persist(
        self, messages: list[ModelMessage], settings: ModelSettings, parameters: ModelRequestParameters
    ) -> ModelResponse:
        """Asks until the service answers, or the time that is left cannot cover the next wait."""
        connection, pause = self._connection, _FIRST_PAUSE
        while True:
            if (quiet := connection.quiet_until - time.monotonic()) > 0:
                await asyncio.sleep(quiet + random.uniform(0, _FIRST_PAUSE))
            try:
                return await self.wrapped.request(messages, settings, parameters)
            except ContentFilterError:
                raise failures.blocked() from None
            except ModelEmptyResponseError:
                raise failures.empty() from None
            except ModelAPIError as error:
                REQUESTS.labels(connection.name, "failed").inc()
                wait = error.retry_after or pause * random.uniform(1, 1.5)
                again = time.monotonic() + wait
                if not (self._patient and failures.passes(error)) or again >= self._deadline:
                    raise failures.failure(error, connection.name) from None
                if error.retry_after:
                    connection.quiet_until = max(connection.quiet_until, again)
            except Exception as error:
                # Each provider's client has errors of its own, such as for credentials that have expired.
                REQUESTS.labels(connection.name, "failed").inc()
                raise failures.client_failed(error, connection.name) from None
            await asyncio.sleep(wait)
            pause = min(pause * 2, _LONGEST_PAUSE)

    async def _ask(
        self, messages: list[ModelMessage], settings: ModelSettings, parameters: ModelRequestParameters
    ) -> ModelResponse:
        """Asks the model, and counts the tokens. One span covers all tries, as the GenAI conventions ask."""
        with span(f"chat {self.model_name}", self._about("chat"), kind=SpanKind.CLIENT) as current:
            response = await self._persist(messages, settings, parameters)
            self._count(response, messages, parameters)
            current.set_attributes(
                {
                    "gen_ai.response.model": response.model_name or "",
                    "gen_ai.response.id": response.provider_response_id or "",
                    "gen_ai.response.finish_reasons": [response.finish_reason or "unknown"],
                    "gen_ai.usage.input_tokens": response.usage.input_tokens,
                    "gen_ai.usage.output_tokens": response.usage.output_tokens,
                }
            )
            return response

    def _count(
        self, response: ModelResponse, messages: list[ModelMessage], parameters: ModelRequestParameters
    ) -> None:
        name, cost = self._connection.name, self.usage.cost_usd
        # A server that reports no usage must not escape the budgets.
        read = response.usage.input_tokens or _expected_tokens(messages, parameters)
        with suppress(LookupError, ValueError):
            price = float(response.cost().total_price)
            COST.labels(name).inc(price)
            cost = (cost or 0) + price
        REQUESTS.labels(name, "answered").inc()
        TOKENS.labels(name, "input").inc(read)
        TOKENS.labels(name, "output").inc(response.usage.output_tokens)
        self.usage = Usage(
            requests=self.usage.requests + 1,
            input_tokens=self.usage.input_tokens + read,
            output_tokens=self.usage.output_tokens + response.usage.output_tokens,
            cost_usd=cost,
        )

    def _masked(self, message: ModelMessage) -> ModelMessage:
        parts: list[Any] = []
        for part in message.parts:
            if isinstance(part, ToolCallPart):
                # A call goes back exactly as it came, since Gemini signs it.
                said = self._as_said.get(part.tool_call_id)
                parts.append(said or replace(part, args=self.mask.hide(part.args_as_dict())))
            elif isinstance(part, UserPromptPart) and not isinstance(part.content, str):
                words = (self.mask.hide(one) if isinstance(one, str) else one for one in part.content)
                parts.append(replace(part, content=list(words)))
            elif hasattr(part, "content") and not isinstance(part, ThinkingPart):
                parts.append(replace(part, content=self.mask.hide(to_jsonable_python(part.content))))
            else:
                parts.append(part)
        masked = copy(message)
        masked.parts = parts
        return masked

    def _restored(self, part: Any) -> Any:
        if isinstance(part, TextPart):
            return replace(part, content=self.mask.restore(part.content))
        if isinstance(part, ToolCallPart):
            self._as_said[part.tool_call_id] = part
            return replace(part, args=self.mask.restore(part.args_as_dict()))
        return part

    @property
    def _spent(self) -> int:
        return self.usage.input_tokens + self.usage.output_tokens

    def _about(self, operation: str) -> dict[str, str]:
        return {
            "gen_ai.operation.name": operation,
            "gen_ai.provider.name": self._connection.provider,
            "gen_ai.request.model": self.model_name,
        }

    def _over(self, budget: str, limit: str) -> Refused:
        return Refused(
            "over_budget", f"The model did not finish within the budget (budgets.{budget} = {limit})."
        )


def _asks_for_repair(message: ModelMessage) -> bool:
    return any(
        isinstance(part, RetryFeedbackPart)
        or (isinstance(part, ToolReturnPart) and part.outcome == "retried")
        for part in message.parts
    )


def _as_counted(content: object) -> object:
    """Replaces pictures with a stand-in for counting tokens.

    A picture costs by its size on the page, not by its bytes.
    """
    if isinstance(content, list):
        return [_PICTURE if isinstance(one, BinaryContent) else one for one in content]
    return content


def _expected_tokens(messages: list[ModelMessage], parameters: ModelRequestParameters) -> int:
    """Estimates a request's tokens: on the high side for English, and near the mark for Japanese."""
    last = messages[-1]
    sent = [
        last.instructions if isinstance(last, ModelRequest) else "",
        [
            _as_counted(getattr(part, "content", None) or getattr(part, "args", ""))
            for one in messages
            for part in one.parts
        ],
        [tool.parameters_json_schema for tool in parameters.tool_defs.values()],
    ]
    return len(to_json(sent)) // _BYTES_A_TOKEN
