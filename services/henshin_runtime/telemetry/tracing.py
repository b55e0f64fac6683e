"""Makes the spans that tell a case's story. Names hold no ids, and nothing holds mail content."""

import secrets
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from datetime import datetime
from typing import TypedDict

from opentelemetry import trace
from opentelemetry.trace import NonRecordingSpan, Span, SpanContext, SpanKind, StatusCode, TraceFlags
from opentelemetry.util.types import AttributeValue

from henshin_runtime.clock import utc_now
from henshin_runtime.errors import Later

CASE = "messaging.message.conversation_id"

_SILENT = trace.NoOpTracer()
tracer: ContextVar[trace.Tracer] = ContextVar("tracer", default=_SILENT)


@contextmanager
def span(
    name: str,
    attributes: Mapping[str, AttributeValue] | None = None,
    *,
    kind: SpanKind = SpanKind.INTERNAL,
    parent: str | None = None,
    case: str = "",
) -> Iterator[Span]:
    """Opens a span. `parent` is an event's traceparent: giving it resumes that case's trace."""
    context = trace.set_span_in_context(_remote(parent)) if parent else None
    current = tracer.get().start_span(name, context, kind, attributes)
    if case:
        current.set_attribute(CASE, case)
    with trace.use_span(current, end_on_exit=True, record_exception=False, set_status_on_exception=False):
        try:
            yield current
        except Later:
            raise
        except Exception as error:
            current.set_attribute("error.type", type(error).__name__)
            current.set_status(StatusCode.ERROR)
            raise


def past_span(name: str, parent: str, start: datetime, end: datetime) -> None:
    """Records a wait that no process sat through."""
    context = trace.set_span_in_context(_remote(parent))
    started = tracer.get().start_span(name, context, start_time=int(start.timestamp() * 1e9))
    started.end(int(max(start, end).timestamp() * 1e9))


def in_trace(parent: str) -> AbstractContextManager[Span]:
    """Resumes an event's trace without a span, so that a handler with nothing to do leaves none."""
    return trace.use_span(_remote(parent), record_exception=False, set_status_on_exception=False)


def _remote(parent: str) -> Span:
    _, trace_id, span_id, flags = (int(part, 16) for part in parent.split("-"))
    return NonRecordingSpan(SpanContext(trace_id, span_id, is_remote=True, trace_flags=TraceFlags(flags)))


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
    return EventEnvelope(case=case, at=utc_now(), traceparent=traceparent())
