"""What a model's failure means, in words for the person who gets the case instead.

A provider's own message is never repeated, since it can quote the request.
"""

from pydantic_ai.exceptions import (
    ModelAPIError,
    ModelAuthenticationError,
    ModelConnectionError,
    ModelContextWindowExceededError,
    ModelHTTPError,
    ModelQuotaExceededError,
)
from pydantic_ai.messages import ModelResponse

from henshin_runtime.errors import Refused


def invalid_output() -> Refused:
    return Refused("invalid_output", "The model gave no valid answer, even after one try at repair.")


def blocked() -> Refused:
    return Refused("blocked", "The model's provider blocked the prompt or the reply.")


def empty() -> Refused:
    return Refused("empty_reply", "The model's reply was empty.")


def client_failed(error: Exception, model: str) -> Refused:
    return Refused(
        "client_failed", f"The client for {model} failed ({type(error).__name__}). Check its settings."
    )


def passes(error: ModelAPIError) -> bool:
    """Whether asking again later can help."""
    if isinstance(error, ModelHTTPError):
        return not _quota_used_up(error) and (error.status_code in (408, 429) or error.status_code >= 500)
    return isinstance(error, ModelConnectionError)


def failure(error: ModelAPIError, model: str) -> Refused:
    status = error.status_code if isinstance(error, ModelHTTPError) else None
    if _quota_used_up(error):
        return Refused("quota", f"The provider's quota for {model} is used up. Raise it with the provider.")
    if isinstance(error, ModelAuthenticationError) or status in (401, 403):
        return Refused("key_refused", f"The provider of {model} refused the key. Check it.")
    if isinstance(error, ModelContextWindowExceededError):
        return Refused("too_long", f"The text is too long for {model}.")
    if status == 404:
        return Refused(
            "unknown_model", f"The provider does not know {model}. Check HENSHIN_MODEL and HENSHIN_MODEL_URL."
        )
    if status == 429:
        return Refused("rate_limited", f"{model} is rate limited for longer than there is time to wait.")
    if passes(error):
        cause = f"HTTP {status}" if status else "no connection"
        return Refused("outage", f"{model} is not available ({cause}).")
    if status:
        return Refused("rejected", f"The provider of {model} rejected the request (HTTP {status}).")
    return Refused("unreadable_reply", f"The reply of {model} could not be read. Check HENSHIN_MODEL_URL.")


def unusable(response: ModelResponse) -> Refused | None:
    """Says why a response cannot be used, if it cannot. Providers report these faults with HTTP 200."""
    stated = (response.provider_details or {}).get("finish_reason")
    if stated == "MALFORMED_FUNCTION_CALL":
        # Invalid output, which gets its try at repair.
        return None
    if response.finish_reason == "content_filter":
        return blocked()
    if response.finish_reason == "length":
        return Refused("cut_off", "The model's reply was cut off.")
    if not response.tool_calls and not (response.text or "").strip():
        return empty()
    if response.finish_reason not in ("stop", "tool_call") and stated:
        return Refused("cut_off", "The model stopped before it had finished its reply.")
    return None


def _quota_used_up(error: ModelAPIError) -> bool:
    # Gemini also names a short delay when the day's quota is gone.
    return "PerDay" in str(error.body) or (
        isinstance(error, ModelQuotaExceededError) and not error.retry_after
    )
