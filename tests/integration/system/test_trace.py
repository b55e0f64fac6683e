import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from henshin_runtime.app import factory
from tests.support.harness import eventually, mail


@pytest.fixture
def story(monkeypatch):
    """A case's spans in the order in which they began."""
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(factory, "tracer_provider", lambda *_: provider)

    def spans_of(case):
        spans = [
            one for one in exporter.get_finished_spans() if one.context.trace_id == int(case.trace_id, 16)
        ]
        return sorted(spans, key=lambda one: one.start_time)

    return spans_of


async def test_the_trace_reads_as_the_story_of_the_mail_and_holds_none_of_it(henshin, story):
    await henshin.start()
    case = await henshin.sent(mail("What are your opening hours? Zanzibar", subject="Quokka"))
    await eventually(lambda: "report result" in [one.name for one in story(case)])
    spans = story(case)
    assert [one.name for one in spans] == [
        *("receive mail", "decide", "prepare", "wait for a person"),
        *("verdict", "send", "smtp send", "report result"),
    ]
    _, decide, prepare, wait, verdict, send, *_ = spans
    assert (decide.attributes["henshin.decider"], decide.attributes["henshin.action"]) == (
        "local",
        case.action,
    )
    assert 0 < decide.attributes["henshin.confidence"] <= 1
    assert (verdict.attributes["henshin.verdict"], send.attributes["henshin.result"]) == ("approved", "sent")
    assert prepare.start_time < wait.start_time < wait.end_time <= verdict.end_time
    assert {one.parent.span_id for one in spans[1:]} <= {one.context.span_id for one in spans}
    everything = "".join(one.to_json() for one in spans)
    assert [word for word in ("Zanzibar", "Quokka", "alex@", "cli:test") if word in everything] == []


async def test_policy_waits_for_nobody_and_automatic_mail_has_one_span(henshin, story):
    henshin.edit_playbook("[actions.send_opening_hours]", '[actions.send_opening_hours]\nask = "never"')
    await henshin.start()
    robot = await henshin.reaches(await henshin.submit(mail(Auto_Submitted="auto-replied")), "ignored")
    case = await henshin.reaches(await henshin.submit(), "sent")
    assert [one.name for one in story(case)][:4] == ["receive mail", "decide", "prepare", "verdict"]
    assert [one.name for one in story(robot)] == ["receive mail"]
