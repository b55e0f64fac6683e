import asyncio
import re
from datetime import date

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from henshin_contracts import Reviewed
from henshin_contracts.chat import Offer, Prose, ToolStarted
from henshin_contracts.requests import Erase
from henshin_decision_agent.assistant import lease, supervisor
from henshin_decision_agent.assistant.meetings import workflow as meeting
from henshin_decision_agent.assistant.toolbox import Toolbox
from henshin_decision_agent.assistant.workflows import workflow
from henshin_runtime.app import factory
from henshin_runtime.bus.requests import ask
from henshin_runtime.errors import Refused
from tests.support.assistant import (
    chat,
    gemini_fixture,  # noqa: F401
    only,
)
from tests.support.harness import ROOT, eventually, mail
from tests.support.standins.gemini import call, decide, text
from tests.support.standins.slack import buttons
from tests.support.standins.slack_fixture import (
    card,
    slack_fixture,  # noqa: F401
)
from tests.support.standins.slack_rules import shown


def pick(venue="Kikyo", slot=None):
    def reply(request):
        day, time = re.search(r"day (\d{4}-\d\d-\d\d): (\d\d:\d\d)", request.prompt).groups()
        return call("pick", slot=slot or f"{day} {time}", venue=venue, reason="It is quiet.")

    return reply


def steps(parts):
    return [part.tool.removeprefix("propose_meeting.") for part in parts if isinstance(part, ToolStarted)]


def picks(gemini):
    return [request for request in gemini.requests if "pick" in request.tools]


async def planned(henshin, gemini, words="Shall we have dinner some evening?"):
    case = await henshin.submit(mail(words, subject="Dinner"))
    await henshin.reaches(case, "escalated")
    gemini.script(call("propose_meeting", case=case, wishes="Somewhere quiet"), text("Please confirm."))
    return case, only(await chat(henshin, "Propose a quiet dinner to Alex"), "offer")


async def test_a_dinner_goes_from_plan_to_sent_mail_by_three_acts_of_a_person(henshin, gemini, monkeypatch):
    spans = InMemorySpanExporter()
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(spans))
    await henshin.start()
    case, plan = await planned(henshin, gemini)
    assert re.findall(r"\n\d\. (\w+):", plan.text) == ["Investigate", "Plan", "Propose"]
    gemini.script(text("Only you can start it."))
    await chat(henshin, f"Yes, confirm {plan.id}")
    assert picks(gemini) == []

    await henshin.stop("decision-agent", "approval")
    await henshin.start("approval")
    monkeypatch.setattr(factory, "tracer_provider", lambda *_: provider)
    await henshin.start("decision-agent")
    gemini.script(pick())
    parts = await chat(henshin, confirm=plan.id)
    assert steps(parts) == ["investigate", "plan", "propose"]
    finished = {span.name: span for span in spans.get_finished_spans()}
    for step in steps(parts):
        parent = finished[f"step propose_meeting.{step}"].parent
        assert parent.span_id == finished["workflow propose_meeting"].context.span_id
    gemini.script(call("read_case", case=case))
    await chat(henshin, "Read what alex@example.org wrote")
    finished = {span.name: span for span in spans.get_finished_spans()}
    for child, parent in (
        ("invoke_agent meeting_planner", "step propose_meeting.plan"),
        ("execute_tool read_case", "invoke_agent assistant"),
        ("invoke_agent assistant", "assist"),
    ):
        assert finished[child].parent.span_id == finished[parent].context.span_id
    assert not re.search("alex@|some evening", "".join(span.to_json() for span in spans.get_finished_spans()))
    (asked,) = picks(gemini)
    assert "some evening" in asked.prompt
    assert not re.search("Monday|Saturday|Sunday|Late shift|alex@example.org", asked.text)
    assert set(re.findall(r"Wednesday \S+ (\S+)", asked.prompt)) <= {"19:00,"}

    proposal = only(parts, "offer")
    assert proposal.picture == "https://shop.example.com/venues/kikyo.jpg"
    assert proposal.text.endswith("Kikyo\nIt is quiet.")
    assert (await henshin.reaches(case, "escalated")).round == 1

    drafted = only(await chat(henshin, confirm=proposal.id), "drafted").proposal
    verdict = await henshin.bus.journal.require(Reviewed, case, 1)
    assert (verdict.verdict, verdict.by, verdict.answer.action) == ("edited", "cli:ana", "propose_dinner")
    assert (drafted.case.state, henshin.outbox.messages()) == ("awaiting_approval", [])
    await henshin.give(drafted.case)
    await henshin.reaches(case, "sent")
    (sent,) = henshin.outbox.messages()
    body = sent.get_body(("plain",)).get_content()
    assert f"When: {proposal.text.splitlines()[0]}" in body
    assert "Where: Kikyo, 1-2-3 Aozora-cho" in body

    await ask(henshin.bus, Erase(address="alex@example.org"))
    with pytest.raises(Refused, match="no such question"):
        await chat(henshin, confirm=plan.id)


async def test_in_slack_the_proposal_has_its_picture_or_goes_without(henshin, gemini, slack):
    await henshin.start()
    case = await henshin.submit(mail("Shall we have dinner some evening?", subject="Dinner"))
    await card(slack, case, 1)
    gemini.script(call("propose_meeting", case=case), text("Please confirm."), pick())
    asked = await slack.mention("Propose a dinner to Alex")

    async def posts(words, count=1):
        def found():
            return [one for one in slack.thread(asked) if words in shown(one)][count - 1 :]

        return (await eventually(found))[0]

    def pictures(post):
        return [block["image_url"] for block in post["blocks"] if block["type"] == "image"]

    await posts("Please confirm.")
    shown_plan = await posts("1. Investigate")
    plan = dict(shown_plan)
    await slack.click(plan, "confirm_offer")
    await eventually(lambda: not buttons(shown_plan))
    assert pictures(await posts("It is quiet.")) == ["https://shop.example.com/venues/kikyo.jpg"]

    # Slack refuses a whole post whose picture it cannot download.
    slack.fail("chat.postMessage", None, "invalid_blocks")
    await slack.click(plan, "confirm_offer")
    proposal = await posts("It is quiet.", 2)
    assert pictures(proposal) == []
    await slack.click(proposal, "confirm_offer")
    reply = await card(slack, case, 2)
    assert (reply["thread_ts"], "Where: Kikyo" in shown(reply)) == (asked["ts"], True)
    assert (await henshin.bus.journal.require(Reviewed, case, 1)).by == "slack:mika"
    assert henshin.outbox.messages() == []


async def test_an_invented_pick_is_never_proposed_and_a_retry_keeps_finished_steps(henshin, gemini):
    await henshin.start()
    _, plan = await planned(henshin, gemini, "来月、会食をご一緒しませんか。")
    calendar = henshin.playbook / "data/calendar.ics"
    away = calendar.rename(calendar.with_suffix(".away"))
    parts = await chat(henshin, confirm=plan.id)
    assert "data/calendar.ics cannot be read" in only(parts, "setback").reason
    away.rename(calendar)

    wrong = [pick("Chez Personne"), pick(slot="2020-01-01 18:00"), call("pick", venue=["Kikyo"])]
    for number, invalid in enumerate(wrong):
        gemini.script(invalid, invalid)
        parts = await chat(henshin, confirm=only(parts, "offer").id)
        assert steps(parts) == (["plan"] if number else ["investigate", "plan"])
        assert only(parts, "setback")
        assert (only(parts, "offer").button, only(parts, "offer").prepares) == ("Try again", None)
        calendar.unlink(missing_ok=True)

    gemini.script(pick("Chez Personne"), pick("焼鳥 とり松"))
    proposal = only(await chat(henshin, confirm=only(parts, "offer").id), "offer")
    assert (proposal.picture, proposal.prepares.arguments["venue"]) == ("", "焼鳥 とり松")
    reply = only(await chat(henshin, confirm=proposal.id), "drafted").proposal.prepared.outcome.text
    assert re.search(r"日時: \d{4}年\d+月\d+日（[火水木金]）.*\n場所: 焼鳥 とり松", reply)


async def test_clicks_that_reach_two_replicas_run_each_step_once(henshin, gemini):
    await henshin.start()
    await henshin.start("decision-agent")
    _, plan = await planned(henshin, gemini)
    gemini.script(pick())
    answers = await asyncio.gather(*(chat(henshin, confirm=plan.id) for _ in range(8)))
    assert [step for parts in answers for step in steps(parts)] == ["investigate", "plan", "propose"]
    assert len(picks(gemini)) == 1
    assert len({only(parts, "offer").id for parts in answers}) == 1


async def test_a_run_that_a_restart_cuts_off_goes_on_at_its_step_and_keeps_to_the_rules(henshin, gemini):
    await henshin.start()
    _, plan = await planned(henshin, gemini, "My lawyer would like to join us for dinner.")
    gemini.script(lambda request: pick()(request)._replace(delay=120), pick())
    click = asyncio.create_task(chat(henshin, confirm=plan.id))
    await eventually(lambda: picks(gemini))
    click.cancel()
    await henshin.stop("decision-agent", "approval")
    await henshin.start("decision-agent", "approval")
    assert steps(await chat(henshin, confirm=plan.id)) == ["plan", "propose"]
    assert [request for request in gemini.requests if "would like to join" in request.text] == []


async def test_the_lease_of_a_dead_replica_runs_out_and_a_live_one_does_not(henshin, use_timings):
    use_timings(workflow_lease=1.5)
    await henshin.setup()
    leases, inside = henshin.bus.bucket("counters", lease.Lease), []
    await leases.put("work", lease.Lease(holder="dead"))

    async def work():
        async with lease.lease(henshin.bus, "work"):
            inside.append("in")
            if len(inside) == 1:
                await eventually(outlasted)
            inside.append("out")

    async def outlasted():
        return (await leases.get("work")).beat > 10

    await asyncio.gather(work(), work())
    assert inside == ["in", "out", "in", "out"]


async def test_neither_a_decider_nor_a_request_that_cannot_work_leads_to_a_meeting(henshin, gemini):
    await henshin.start()
    gemini.otherwise = decide("propose_dinner", when="Tonight", venue="Kikyo", address="Here")
    case = (await henshin.reaches(await henshin.submit(), "escalated")).id
    assert "propose_dinner" not in gemini.requests[0].text
    for arguments, cause in (
        ({"case": "nothing"}, "not the id of one case"),
        ({"case": case, "kind": "lunch"}, "one of: dinner"),
        ({"case": case, "last_day": "2020-01-01"}, "not over"),
        ({"case": case, "first_day": str(date.max)}, "a year ahead"),
    ):
        gemini.script(call("propose_meeting", **arguments), text("That did not work."))
        parts = await chat(henshin, "Propose it")
        assert cause in only(parts, "tool_ended").result["error"]
        assert not any(isinstance(part, Offer) for part in parts)


def test_steps_whose_types_do_not_fit_are_refused():
    with pytest.raises(TypeError, match="The step propose takes"):
        workflow(meeting.propose_meeting).then(meeting.investigate).then(meeting.propose)


async def test_the_examples_in_the_docs_work(henshin, gemini, monkeypatch):
    toolbox, names = Toolbox(), {"__name__": __name__}
    for example in re.findall(r"```python\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.DOTALL):
        exec(example, names)
        names.pop("add_to", lambda _: None)(toolbox)
    monkeypatch.setattr(supervisor, "standard_toolbox", lambda: toolbox)
    await henshin.start("decision-agent", "approval")

    async def use(*script):
        gemini.script(*script, text("Done."))
        return await chat(henshin, "Please")

    assert only(await use(call("is_holiday", day="2027-01-01")), "tool_ended").result is True
    assert Prose(text="Too curt.") in await use(call("review_wording", text="No."), text("Too curt."))
    for levels, expected in ((["today"], "today"), (["never", "never"], "unclear")):
        parts = await use(call("urgency", text="Help!"), *(call("rate", level=one) for one in levels))
        assert only(parts, "tool_ended").result == {"level": expected}
    plan = only(await use(call("plan_closure", first_day="2027-08-13", days=4)), "offer")
    assert only(await chat(henshin, confirm=plan.id), "prose").text == "closures = [2027-08-13, 2027-08-16]"
    assert only(await chat(henshin, confirm=plan.id), "setback").code == "already_confirmed"
