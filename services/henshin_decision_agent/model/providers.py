"""A client for each provider. None retries by itself: `ModelSession` does, within the case's budget."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import httpx2
from pydantic_ai.models import Model
from pydantic_ai.profiles import ModelProfile

from henshin_decision_agent.model import ModelSettings
from henshin_runtime.errors import Misconfigured
from henshin_runtime.settings import Environment

_TIMEOUT = 60
_OPENAIS_OWN = re.compile(r"(gpt-|o)\d")
# From GPT-5.6 on, Chat Completions refuses tools while the model reasons.
_NEEDS_RESPONSES = re.compile(r"gpt-(5\.[6-9]|[6-9])")


@dataclass
class Connection:
    name: str
    """As in HENSHIN_MODEL."""
    provider: str
    """As the GenAI span conventions spell it."""
    model: Model
    http: httpx2.AsyncClient
    quiet_until: float = 0
    """The monotonic time until which the service has asked us not to call."""

    async def aclose(self) -> None:
        await self.http.aclose()


def connect(settings: ModelSettings, environment: Environment) -> Connection:
    """Builds the client for the configured model, without a request.

    Raises `Misconfigured` where a key or an extra is missing.
    """
    prefix, _, name = settings.model.partition(":")
    provider, build = _PROVIDERS[prefix]
    limits = httpx2.Limits(max_connections=None, max_keepalive_connections=80)
    http = httpx2.AsyncClient(timeout=httpx2.Timeout(_TIMEOUT, connect=10), limits=limits)
    try:
        return Connection(settings.model, provider, build(name, settings.model_url, environment, http), http)
    except ImportError:
        raise Misconfigured(
            f"HENSHIN_MODEL={settings.model} needs an extra. Install Henshin as `henshin[{prefix}]`."
        ) from None


def _required(environment: Environment, *names: str) -> str:
    for name in names:
        if value := environment.get(name, "").strip():
            if not (value.isascii() and value.isprintable()):
                raise Misconfigured(f"{name} has a character that cannot belong to it. Copy it again.")
            return value
    raise Misconfigured(
        f"{names[0]} is not set, and HENSHIN_MODEL={environment['HENSHIN_MODEL']} needs it. "
        "Set it, or set HENSHIN_MODEL=local."
    )


def _gemini(name: str, url: str | None, environment: Environment, http: httpx2.AsyncClient) -> Model:
    from google.genai import Client
    from google.genai.types import HttpOptions, HttpRetryOptions
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers import Provider
    from pydantic_ai.providers.google import GoogleProvider
    from pydantic_ai.providers.google_cloud import GoogleCloudProvider

    from henshin_decision_agent.model.gemini_schema import GeminiSchema

    profile: ModelProfile = {"json_schema_transformer": GeminiSchema}
    # Without a client of ours, google-genai switches to aiohttp, which resends after a disconnect.
    options = HttpOptions(
        base_url=url,
        httpx_async_client=http,
        timeout=_TIMEOUT * 1000,
        retry_options=HttpRetryOptions(attempts=1),
    )
    if environment["HENSHIN_MODEL"].startswith("google-cloud:"):
        project = _required(environment, "GOOGLE_CLOUD_PROJECT")
        location = environment.get("GOOGLE_CLOUD_LOCATION") or "global"
        client = Client(vertexai=True, project=project, location=location, http_options=options)
        provider: Provider[Client] = GoogleCloudProvider(client=client)
    else:
        options.api_version = environment.get("GOOGLE_GENAI_API_VERSION") or "v1beta"
        # Paid projects keep prompts unless told not to. Vertex AI has no such field.
        options.extra_body = {"store": False}
        key = _required(environment, "GEMINI_API_KEY", "GOOGLE_API_KEY")
        provider = GoogleProvider(client=Client(vertexai=False, api_key=key, http_options=options))
    return GoogleModel(name, provider=provider, settings={"thinking": "low"}, profile=profile)


def _anthropic(name: str, url: str | None, environment: Environment, http: httpx2.AsyncClient) -> Model:
    from anthropic import AsyncAnthropic
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    key = _required(environment, "ANTHROPIC_API_KEY")
    client = AsyncAnthropic(api_key=key, base_url=url, http_client=http, max_retries=0)
    return AnthropicModel(name, provider=AnthropicProvider(anthropic_client=client))


def _bedrock(name: str, url: str | None, environment: Environment, http: httpx2.AsyncClient) -> Model:
    import boto3  # type: ignore[import-untyped]
    from botocore.config import Config  # type: ignore[import-untyped]
    from pydantic_ai.models.bedrock import BedrockConverseModel
    from pydantic_ai.providers.bedrock import BedrockProvider

    session = boto3.Session(
        region_name=_required(environment, "AWS_REGION", "AWS_DEFAULT_REGION"),
        aws_access_key_id=environment.get("AWS_ACCESS_KEY_ID"),
        aws_secret_access_key=environment.get("AWS_SECRET_ACCESS_KEY"),
        aws_session_token=environment.get("AWS_SESSION_TOKEN"),
    )
    if session.get_credentials() is None:
        raise Misconfigured(
            "Bedrock needs AWS credentials. Set AWS_ACCESS_KEY_ID and its secret, or use a role."
        )
    config = Config(read_timeout=_TIMEOUT, retries={"total_max_attempts": 1}, max_pool_connections=80)
    client = session.client("bedrock-runtime", endpoint_url=url, config=config)
    return BedrockConverseModel(name, provider=BedrockProvider(bedrock_client=client))


def _openai(name: str, url: str | None, environment: Environment, http: httpx2.AsyncClient) -> Model:
    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIChatModelSettings, OpenAIResponsesModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai import OpenAIProvider

    # A server of one's own, such as Ollama, may want no key, but the client insists on one.
    keyless = url and not environment.get("OPENAI_API_KEY")
    key = "none" if keyless else _required(environment, "OPENAI_API_KEY")
    client = AsyncOpenAI(api_key=key, base_url=url, http_client=http, max_retries=0)
    provider, unstored = OpenAIProvider(openai_client=client), OpenAIChatModelSettings(openai_store=False)
    if not url or _NEEDS_RESPONSES.match(name):
        return OpenAIResponsesModel(name, provider=provider, settings=unstored)
    if _OPENAIS_OWN.match(name):
        return OpenAIChatModel(name, provider=provider, settings=unstored)
    # Ollama ignores the newer name of the limit, and the budgets rest on it.
    older = OpenAIModelProfile(openai_chat_supports_max_completion_tokens=False)
    return OpenAIChatModel(name, provider=provider, profile=older)


_PROVIDERS: dict[str, tuple[str, Callable[[str, str | None, Environment, httpx2.AsyncClient], Model]]] = {
    "google": ("gcp.gemini", _gemini),
    "google-cloud": ("gcp.vertex_ai", _gemini),
    "anthropic": ("anthropic", _anthropic),
    "bedrock": ("aws.bedrock", _bedrock),
    "openai": ("openai", _openai),
}
