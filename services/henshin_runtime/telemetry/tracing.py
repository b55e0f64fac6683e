"""Spans. Names hold no ids, and nothing holds mail content."""

import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import TypedDict

from opentelemetry import trace
from opentelemetry.trace import NonRecordingSpan, Span, SpanContext, SpanKind, StatusCode, TraceFlags
from opentelemetry.util.types import AttributeValue

_SILENT = trace.NoOpTracer()
tracer: ContextVar[trace.Tracer] = ContextVar("tracer", default=_SILENT)


@contextmanager
def span(
    name: str,
    attributes: Mapping[str, AttributeValue] | None = None,
    *,
    kind: SpanKind = SpanKind.INTERNAL,
    parent: str | None = None,
) -> Iterator[Span]:
    """`parent` is an event's traceparent: giving it resumes that case's trace."""
    context = None
    if parent:
        _, trace_id, span_id, flags = (int(part, 16) for part in parent.split("-"))
        remote = SpanContext(trace_id, span_id, is_remote=True, trace_flags=TraceFlags(flags))
        context = trace.set_span_in_context(NonRecordingSpan(remote))
    current = tracer.get().start_span(name, context, kind, attributes)
    with trace.use_span(current, end_on_exit=True, record_exception=False, set_status_on_exception=False):
        try:
            yield current
        except Exception as error:
            current.set_attribute("error.type", type(error).__name__)
            current.set_status(StatusCode.ERROR)
            raise


def messaging(operation: str, destination: str, case: str) -> dict[str, AttributeValue]:
    return {
        "messaging.system": "nats",
        "messaging.operation.name": operation,
        "messaging.operation.type": operation,
        "messaging.destination.name": destination,
        "messaging.message.conversation_id": case,
    }


def traceparent() -> str:
    context = trace.get_current_span().get_span_context()
    if not context.is_valid:
        # A case needs its trace id with tracing switched off too.
        return f"00-{secrets.token_hex(16)}-{secrets.token_hex(8)}-00"
    return f"00-{context.trace_id:032x}-{context.span_id:016x}-{context.trace_flags:02x}"


class EventEnvelope(TypedDict):
    case: str
    at: datetime
    traceparent: str


def event_envelope(case: str) -> EventEnvelope:
    """The fields that every event has, for one written now, inside the current span."""
    return EventEnvelope(case=case, at=datetime.now(UTC), traceparent=traceparent())
