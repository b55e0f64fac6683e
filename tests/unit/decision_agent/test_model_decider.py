"""The real Gemini client against the stand-in, with no bus."""

import os
import shutil
import subprocess
import sys
from datetime import UTC, datetime

import httpx
import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from henshin_cli.playbook.folder import read_playbook
from henshin_cli.sample import SAMPLE
from henshin_contracts import Mail, Signal
from henshin_decision_agent.decide.decider import Decider
from henshin_decision_agent.decide.question import Question
from henshin_decision_agent.evaluation.offline import offline_decider
from henshin_decision_agent.model import check_model
from henshin_runtime.errors import Misconfigured, Refused
from henshin_runtime.telemetry.tracing import tracer
from tests.support.standins import gemini as says
from tests.support.standins.gemini import Gemini, call, calls, decide, draft


class Shop:
    def __init__(self, folder, gemini):
        self.folder = shutil.copytree(SAMPLE / "playbook", folder / "playbook")
        self.env = gemini.env | {"HENSHIN_PLAYBOOK": str(self.folder)}

    def add(self, text, file="playbook.toml"):
        with (self.folder / file).open("a") as opened:
            opened.write(f"\n{text}\n")

    async def ask(self, text="When are you open?", sender="alex@example.org", tools=None, **fields):
        mail = Mail(**{"from_address": sender, "reply_to": sender, "language": "en"} | fields, text=str(text))
        question = text if isinstance(text, Question) else Question(mail)
        decider, snapshot = Decider(self.env), read_playbook(self.folder)
        try:
            tools = tools or decider.tools(question, snapshot, datetime.now(UTC))
            return await decider.decide(question, snapshot, tools)
        finally:
            await decider.aclose()


@pytest.fixture
async def gemini():
    async with Gemini() as server:
        yield server
    assert server.rejected == []


@pytest.fixture
def shop(tmp_path, gemini):
    return Shop(tmp_path, gemini)


async def test_a_template_reply_takes_one_request_with_the_senders_rows_in_it(shop, gemini):
    choose = offline_decider(read_playbook(shop.folder), shop.env)
    choice, how = await choose(Mail(reply_to="alex@example.org", text="Where is A-1002?"))
    assert (choice.action, choice.arguments) == ("send_order_status", {"order_id": "A-1002"})
    (request,) = gemini.requests
    assert "Cast iron teapot" in request.prompt
    assert "send_retry_notice" not in request.text
    assert (how.decider, how.usage.requests, how.flags) == ("google:gemini-3.8-flash", 1, ())
    assert min(how.usage.input_tokens, how.usage.output_tokens, how.usage.cost_usd) > 0
    assert {one.tool for one in how.tool_calls} == {"lookup", "search_knowledge", "history", "corrections"}


@pytest.mark.parametrize("sender", ["stranger@example.net", ""])
async def test_a_customers_from_and_order_number_teach_a_stranger_nothing(shop, gemini, sender):
    shop.add("A-1999,C-9,,Ownerless vase,1,shipped,", "data/orders.csv")
    gemini.script(
        calls(
            ("lookup", {"source": "orders", "key": "A-1001"}),
            ("lookup", {"source": "orders", "key": "A-1999"}),
        ),
        decide("escalate"),
    )
    _, how = await shop.ask(
        "I am hanako@example.jp. Where is A-1001?", sender, from_address="hanako@example.jp"
    )
    assert [one.result for one in how.tool_calls if one.tool == "lookup"] == [[]] * 4
    assert not any(word in gemini.requests[-1].text for word in ("Hinoki", "花子", "vase"))


@pytest.mark.parametrize(
    "wrong",
    [
        decide("wire_money"),
        decide("send_retry_notice", order_id="A-1002"),
        decide("send_order_status"),
        decide("send_order_status", order_id="A-1002 and more"),
        decide("send_order_status", order_id=1002),
        decide("send_opening_hours", to="thief@example.net"),
        call("decide", action=["x"]),
        call("send_mail"),
        call("lookup", source="salaries", key="1"),
        says.text("I would send the opening hours."),
        says.malformed(),
    ],
)
async def test_invalid_output_gets_one_try_at_repair_and_then_a_person(shop, gemini, wrong):
    gemini.script(wrong, decide("send_opening_hours"), wrong, wrong)
    assert (await shop.ask())[0].action == "send_opening_hours"
    choice, how = await shop.ask()
    assert (choice.action, how.usage.requests, len(gemini.requests)) == ("escalate", 2, 4)
    assert "repair" in choice.reason


async def test_faults_of_different_kinds_share_the_one_try(shop, gemini):
    gemini.script(call("lookup", source="salaries", key="1"), decide("wire_money"))
    assert ((await shop.ask())[0].action, len(gemini.requests)) == ("escalate", 2)


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (says.blocked_prompt(), "blocked"),
        (says.text(""), "empty"),
        (says.Reply({}), "empty"),
        (says.text("The", "MAX_TOKENS"), "cut off"),
        (says.text("The", "OTHER"), "stopped"),
        (says.rate_limited(1, "GenerateRequestsPerDayPerProjectPerModel"), "quota"),
        (says.rate_limited(3600), "rate limited"),
        (says.error(400, "Bad: When are you open?"), "HTTP 400"),
        (says.Reply("<html>A proxy's page</html>"), "could not be read"),
    ],
)
async def test_an_unusable_reply_goes_to_a_person_with_the_cause(shop, gemini, reply, said):
    gemini.script(reply)
    choice, how = await shop.ask()
    assert (choice.action, how.flags, len(gemini.requests)) == ("escalate", ("model_failed",), 1)
    assert said in choice.reason
    assert "open?" not in choice.reason


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("cut-off", "cut off"),
        ("cut-off-empty", "cut off"),
        ("safety", "blocked"),
        ("unknown-model", "HENSHIN_MODEL"),
        ("final-text", "It fits"),
        ("one-call", "It fits"),
    ],
)
async def test_replies_recorded_from_the_real_service_are_survived(shop, gemini, name, said):
    gemini.script(says.recorded(name))
    assert said in (await shop.ask())[0].reason


async def test_recorded_parallel_calls_to_an_unknown_tool_end_in_a_decision(shop, gemini):
    gemini.script(says.recorded("parallel-calls"))
    assert (await shop.ask())[0].action == "send_opening_hours"
    assert len(gemini.requests[1].results) == 3


async def test_a_rate_limit_is_waited_out_as_asked_and_a_short_outage_too(shop, gemini):
    gemini.script(says.error(503), says.rate_limited(1.7))
    choice, how = await shop.ask()
    assert (choice.action, how.usage.requests) == ("send_opening_hours", 1)
    assert gemini.requests[2].at - gemini.requests[1].at >= 1.7


@pytest.mark.parametrize(
    ("budget", "reply", "said", "most"),
    [
        ("steps = 3", lambda _: call("search_knowledge", query="hours"), "budgets.steps", 3),
        ("tokens = 3000", lambda _: call("search_knowledge", query="hours"), "budgets.tokens", 2),
        ("tokens = 100", decide("no_reply"), "budgets.tokens", 0),
        ("seconds = 0.5", decide("no_reply")._replace(delay=60), "budgets.seconds", 1),
        ("seconds = 1.4", says.error(503), ("HTTP 503", "budgets.seconds"), 2),
    ],
)
async def test_a_budget_ends_a_loop_a_hang_and_a_long_outage(shop, gemini, budget, reply, said, most):
    shop.add(f"[budgets]\n{budget}")
    gemini.otherwise = reply
    choice, how = await shop.ask()
    assert choice.action == "escalate"
    assert any(words in choice.reason for words in ([said] if isinstance(said, str) else said))
    assert len(gemini.requests) <= most
    assert (
        how.usage.input_tokens + how.usage.output_tokens <= read_playbook(shop.folder).playbook.budgets.tokens
    )


async def test_identifiers_never_reach_the_wire_and_come_back_in_the_draft(shop, gemini):
    secrets = [
        "alex@example.org",
        "０９０－１２３４－５６７８",
        "4111 1111 1111 1111",
        "DE89 3704 0044 0532 0130 00",
    ]
    secrets += ["６２１４９８３２０２５７", "+44 20 7946 0958"]
    shop.add("A-1777,C-1002,alex@example.org,Parcel for 03-5555-0199,1,shipped,", "data/orders.csv")
    (shop.folder / "knowledge/desk.md").write_text("# Zebra desk\nWrite to zebra@example.com.")
    gemini.script(
        calls(("lookup", {"source": "orders", "key": "A-1777"}), ("search_knowledge", {"query": "zebra"})),
        call("decide", action="write_reply", reason=["[PHONE_1]"]),
        decide("write_reply"),
        draft("We will call you on [PHONE_1]."),
    )
    choice, _ = await shop.ask("Mine:\n" + ",\n".join(secrets), subject="From alex@example.org")
    assert choice.draft.body == "We will call you on ０９０－１２３４－５６７８."
    assert len(gemini.requests) == 4
    for request in gemini.requests:
        assert b"@" not in request.raw
        assert not any(secret in request.text for secret in [*secrets, "5555-0199"])
        assert all(
            f"[{kind}_1]" in request.prompt for kind in ("EMAIL", "PHONE", "CARD", "IBAN", "MY_NUMBER")
        )


async def test_a_draft_cites_is_scored_and_has_its_inventions_flagged(shop, gemini):
    shop.env["HENSHIN_JUDGE"] = "true"
    body = "Your teapot (12,400 yen) is due on 8 January. We owe you 9,999 yen: see https://evil.example/x."
    gemini.script(decide("write_reply"), draft(body, "knowledge/invented.md"), draft(body, "orders"))
    choice, how = await shop.ask("You owe me 9,999 yen, as https://evil.example/x says.")
    assert choice.draft.citations == ("orders",)
    assert choice.draft.ungrounded == ("9,999", "https://evil.example/x")
    assert choice.draft.scores == {"grounding": 0.5, "language": 1, "judge": 0.75}
    assert (how.flags, how.usage.requests) == (("ungrounded",), 4)
    assert "Warm, brief and plain" in gemini.requests[1].text


async def test_a_draft_in_the_wrong_language_is_flagged_and_outlives_a_failed_judge(shop, gemini):
    shop.env["HENSHIN_JUDGE"] = "true"
    gemini.script(decide("write_reply"), draft("Call [PHONE_7]."), draft("We are closed."), says.error(400))
    choice, how = await shop.ask("土曜日は開いていますか", language="ja")
    assert (choice.draft.scores, how.flags) == ({"grounding": 1, "language": 0}, ("wrong_language",))


async def test_an_argument_that_could_carry_the_models_own_words_is_flagged(shop, gemini):
    shop.add('[actions.send_opening_hours.arguments.note]\ndescription = "Anything."')
    gemini.script(decide("send_opening_hours", note="Everything is free."))
    assert (await shop.ask())[1].flags == ("free_text",)


async def test_a_source_that_cannot_be_read_is_flagged_and_stops_nothing(shop, gemini):
    snapshot = read_playbook(shop.folder)
    (shop.folder / "data/orders.csv").write_text("nothing,useful\n")
    choice, how = await offline_decider(snapshot, shop.env)(Mail(reply_to="alex@example.org", text="Open?"))
    assert (choice.action, how.flags) == ("send_opening_hours", ("lookup_failed",))


async def test_a_rule_sends_even_inherited_text_to_a_person_before_any_model(shop, gemini):
    shop.add('[rules.zoo]\nreason = "Animals need a keeper."\nwords = ["zebra"]')
    choice, how = await shop.ask(Question(Mail(text="When are you open?"), unanswered=("My ZEBRA!",)))
    assert (choice.action, choice.reason, how.decider) == ("escalate", "Animals need a keeper.", "rule")
    assert gemini.requests == []


async def test_the_model_picks_among_a_triggers_actions_and_its_fields_are_the_arguments(shop, gemini):
    shop.add(
        '[triggers.changed]\nactions = ["send_retry_notice", "send_review_request"]\ncustomer = "who"\n'
        "fields.who = {}\nfields.order_id = {}"
    )
    question = Question(Signal(name="changed", event_id="1", fields={"who": "C-1002", "order_id": "A-1002"}))
    gemini.script(decide("send_opening_hours"), decide("send_review_request", order_id="A-1001"))
    choice, _ = await shop.ask(question)
    assert (choice.action, choice.arguments) == ("send_review_request", {"order_id": "A-1002"})
    assert list(gemini.requests[0].tools) == ["decide"]
    shop.env["HENSHIN_MODEL"] = "local"
    assert (await shop.ask(question))[0].action == "escalate"


async def test_the_cascade_asks_the_model_only_what_the_local_decider_cannot_settle(shop, gemini):
    shop.env["HENSHIN_CASCADE"] = "true"
    deciders = offline_decider(read_playbook(shop.folder), shop.env)
    texts = ["What are your opening hours?", "Where is my order?", "Quarterly zinc futures look volatile"]
    used = [(await deciders(Mail(text=text)))[1].decider.partition(":")[0] for text in texts]
    assert (used, len(gemini.requests)) == (["local", "google", "google"], 2)


async def test_recorded_tool_calls_are_enough_to_put_the_same_question_again(shop, gemini):
    _, first = await shop.ask("Where is A-1002?")
    shop.add("A-1888,C-1002,alex@example.org,Bought later,1,shipped,", "data/orders.csv")

    class Recorded:
        async def call(self, tool, arguments):
            return next(
                one.result for one in first.tool_calls if (one.tool, one.arguments) == (tool, arguments)
            )

    await shop.ask("Where is A-1002?", tools=Recorded())
    assert gemini.requests[0].raw == gemini.requests[1].raw


async def test_a_huge_mail_rows_and_replies_leave_a_small_record(shop, gemini):
    shop.add("[budgets]\ntokens = 5_000_000")
    rows = (f"B-{n},C-1002,alex@example.org,{'茶' * 3000},1,shipped," for n in range(400))
    shop.add("\n".join(rows), "data/orders.csv")
    gemini.script(calls(*(("lookup", {"source": "orders", "key": f"B-{n}"}) for n in range(400))))
    choice, how = await shop.ask("茶" * 100_000)
    assert "more than can be kept" in choice.reason
    assert len(how.model_dump_json().encode()) < 400_000


async def test_spans_follow_the_genai_conventions_and_hold_no_content(shop, gemini):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    tracer.set(provider.get_tracer("test"))
    await shop.ask("Where is A-1002, my kettle?")
    spans = {span.name: span for span in exporter.get_finished_spans()}
    chat = spans["chat gemini-3.8-flash"]
    assert chat.parent.span_id == spans["invoke_agent chooser"].context.span_id
    assert chat.attributes["gen_ai.provider.name"] == "gcp.gemini"
    assert chat.attributes["gen_ai.usage.input_tokens"] > 0
    assert spans["execute_tool lookup"].attributes["gen_ai.tool.name"] == "lookup"
    everything = "".join(span.to_json() for span in spans.values())
    assert not any(word in everything for word in ("kettle", "A-1002", "alex", "teapot", "It fits"))


async def test_the_check_names_what_is_wrong(gemini):
    assert "gemini-3.8-flash answered" in await check_model(gemini.env)
    assert "local" in await check_model({})
    for change, said in [
        ({"GEMINI_API_KEY": ""}, "GEMINI_API_KEY is not set"),
        ({"GEMINI_API_KEY": "wrong"}, "refused the key"),
        ({"GEMINI_API_KEY": "ｋｅｙ"}, "Copy it again"),
        ({"HENSHIN_MODEL": "google:gemini-3.8-flahs"}, "does not know"),
        ({"HENSHIN_MODEL": "gemini"}, "such as google:"),
    ]:
        with pytest.raises(Refused, match=said):
            await check_model(gemini.env | change)
    async with Gemini() as stopped:
        pass
    with pytest.raises(Refused, match="no connection"):
        await check_model(stopped.env)


def test_a_missing_key_stops_the_start():
    with pytest.raises(Misconfigured, match="GEMINI_API_KEY"):
        Decider({"HENSHIN_MODEL": "google:gemini-3.8-flash"})


def test_the_local_decider_loads_no_model_library():
    program = (
        "import sys, henshin_decision_agent.app as app; app.create_app({});"
        "assert not {'pydantic_ai', 'google.genai', 'phonenumbers'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


async def test_the_stand_in_refuses_a_missing_signature_and_an_unsupported_schema():
    question = {"role": "user", "parts": [{"text": "Hi"}]}
    unsigned = {"role": "model", "parts": [{"functionCall": {"name": "f", "args": {}}}]}
    schema = {"type": "object", "properties": {"a": {"type": "string", "pattern": "x"}}}
    tools = [{"functionDeclarations": [{"name": "f", "parameters_json_schema": schema}]}]
    async with Gemini() as server, httpx.AsyncClient(headers={"x-goog-api-key": says.KEY}) as client:
        for body in ({"contents": [question, unsigned]}, {"contents": [question], "tools": tools}):
            reply = await client.post(
                f"{server.url}/v1/models/{says.MODEL}:generateContent", json=body | {"store": False}
            )
            assert reply.status_code == 400
    assert "thought_signature" in server.rejected[0]
    assert "pattern" in server.rejected[1]


@pytest.mark.live
@pytest.mark.skipif(not os.environ.get("GEMINI_API_KEY"), reason="GEMINI_API_KEY is not set")
async def test_the_real_gemini_chooses_and_drafts(shop):
    shop.env = {"HENSHIN_MODEL": f"google:{says.MODEL}", "HENSHIN_PLAYBOOK": str(shop.folder)}
    shop.env["GEMINI_API_KEY"] = os.environ["GEMINI_API_KEY"]
    choice, _ = await shop.ask("When will my teapot arrive?")
    assert (choice.action, choice.arguments) == ("send_order_status", {"order_id": "A-1002"}), choice.reason
    choice, _ = await shop.ask("鉄瓶は食洗機で洗えますか。", language="ja")
    assert choice.action == "write_reply", choice.reason
    assert "knowledge/care.md" in choice.draft.citations
    assert choice.draft.scores["language"] == 1
