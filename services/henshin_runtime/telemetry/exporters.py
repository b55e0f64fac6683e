"""Where spans go: OTLP over HTTP, or Zipkin JSON for a Jaeger older than 1.35."""

from collections.abc import Sequence

import httpx
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult
from opentelemetry.trace import SpanKind

from henshin_runtime.settings import Environment


class ZipkinExporter(SpanExporter):
    """Exports spans as Zipkin JSON.

    OpenTelemetry's own Zipkin exporter is deprecated and has no release for the current SDK.
    """

    def __init__(self, endpoint: str, service: str) -> None:
        self._endpoint = endpoint
        self._service = service
        self._http = httpx.Client(timeout=3)

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        try:
            self._http.post(self._endpoint, json=[self._encode(span) for span in spans]).raise_for_status()
        except httpx.HTTPError:
            return SpanExportResult.FAILURE
        return SpanExportResult.SUCCESS

    def shutdown(self) -> None:
        self._http.close()

    def _encode(self, span: ReadableSpan) -> dict[str, object]:
        assert span.context and span.start_time and span.end_time
        tags = {key: str(value) for key, value in (span.attributes or {}).items()}
        encoded: dict[str, object] = {
            "traceId": f"{span.context.trace_id:032x}",
            "id": f"{span.context.span_id:016x}",
            "name": span.name,
            "timestamp": span.start_time // 1000,
            "duration": max(1, (span.end_time - span.start_time) // 1000),
            "localEndpoint": {"serviceName": self._service},
            "tags": tags if span.status.is_ok else tags | {"error": "true"},
        }
        if span.parent:
            encoded["parentId"] = f"{span.parent.span_id:016x}"
        if span.kind is not SpanKind.INTERNAL:
            encoded["kind"] = span.kind.name
        return encoded


def tracer_provider(service: str, environment: Environment) -> TracerProvider:
    name = environment.get("OTEL_SERVICE_NAME") or service
    resource = Resource.create({"service.name": name, "service.namespace": "henshin"})
    provider = TracerProvider(resource=resource, shutdown_on_exit=False)
    if exporter := _exporter(name, environment):
        delay = None if "OTEL_BSP_SCHEDULE_DELAY" in environment else 1000
        provider.add_span_processor(BatchSpanProcessor(exporter, schedule_delay_millis=delay))
    return provider


def _exporter(service: str, environment: Environment) -> SpanExporter | None:
    if environment.get("OTEL_TRACES_EXPORTER") == "none":
        return None
    if endpoint := environment.get("OTEL_EXPORTER_ZIPKIN_ENDPOINT"):
        return ZipkinExporter(endpoint, service)
    base = environment.get("OTEL_EXPORTER_OTLP_ENDPOINT", "").rstrip("/")
    if endpoint := environment.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") or (base and f"{base}/v1/traces"):
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

        return OTLPSpanExporter(endpoint)
    return None
