import csv
import io

import openpyxl

from henshin_contracts import Answer
from henshin_contracts.requests import Erase
from henshin_runtime.bus.requests import ask
from tests.support.assistant import (
    chat,
    gemini_fixture,  # noqa: F401
    only,
)
from tests.support.console import Approver
from tests.support.harness import eventually, mail
from tests.support.standins.gemini import call, text
from tests.support.standins.slack_fixture import slack_fixture  # noqa: F401
from tests.support.standins.slack_rules import shown


def column(name, content):
    return [row[name] for row in csv.DictReader(io.StringIO(content.decode("utf-8-sig")))]


async def test_without_a_model_the_route_and_the_command_export_and_chat_names_the_setting(henshin, tmp_path):
    await henshin.start()
    denied = await henshin.waiting(mail(subject="=営業時間", sender="a@example.org"))
    taken = await henshin.waiting(mail(sender="b@example.org"))
    await henshin.waiting(mail(sender="gone@example.org"))
    await henshin.give(denied, "denied")
    await henshin.give(taken, "taken_over")
    await ask(henshin.bus, Erase(address="gone@example.org"))

    async with Approver(henshin) as approver:
        assert (await approver.http.get("/export?format=csv")).status_code == 401
        assert "/export" in (await approver.sign_in()).values("nav a", "href")
        form = await approver.get("/export")
        blank = dict.fromkeys(form.values("main select, main input[type=month]", "name"), "")
        everything = await approver.http.get("/export", params=blank | {"format": "csv"})
        assert column("case", everything.content) == [denied.id, taken.id]

        book = await approver.http.get("/export?state=denied")
        assert book.headers["content-disposition"] == 'attachment; filename="cases_denied.xlsx"'
        _, row, taken_row = openpyxl.load_workbook(io.BytesIO(book.content)).active.values
        assert {denied.id, "closed", "=営業時間", "a@example.org"} <= set(row)
        assert taken.id in taken_row

        wrong = await approver.get("/export", from_month="soon")
        assert wrong.status == 422
        assert "like 2026-11" in wrong.text("body")

    file = tmp_path / "closed.csv"
    ran = await henshin.cli("export", file, "--state", "closed")
    assert (ran.code, ran.out) == (0, f"Saved 2 cases to {file}.\n")
    again = await henshin.cli("export", file, "--state", "sent")
    assert again.code == 1
    assert "File exists" in again.err
    assert file.read_bytes() == everything.content

    asked = await henshin.cli("chat", stdin="Hello")
    assert (asked.code, "Set HENSHIN_MODEL" in asked.out, asked.err) == (1, True, "")


def filters(*params, message="Here it is."):
    return call("submit_filters", message=message, params=list(params))


async def test_the_tool_returns_a_message_and_params_whatever_the_parser_does(henshin, gemini):
    await henshin.start("decision-agent", "approval")

    async def result(*parser):
        gemini.script(call("export_cases", request="Denied cases as Excel"), *parser, text("Done."))
        parts = await chat(henshin, "Denied cases as Excel")
        returned, seen = only(parts, "tool_ended").result, only(parts, "export")
        assert returned.keys() == {"message", "params"}
        assert returned["message"] == seen.message
        assert returned["params"] == [one.model_dump(exclude_none=True) for one in seen.params]
        return returned

    good = {"action": "send_order_status", "state": "denied", "from_month": "2025-11", "to_month": "2025-11"}
    assert (await result(filters(good, good)))["params"] == [good | {"format": "xlsx"}]
    assert "send_order_status: The sender asks" in gemini.requests[1].prompt
    assert (await result(filters({"action": "refund"}), filters(good)))["params"] == [
        good | {"format": "xlsx"}
    ]
    assert await result(filters(message="Which month?")) == {"message": "Which month?", "params": []}

    for invalid in (
        filters({"action": "refund"}),
        filters({"sender": "a@example.org"}),
        filters({"from_month": "2025-12", "to_month": "2025-11"}),
        filters({"from_month": "2999-01"}),
        call("submit_filters", params="all"),
        text("Sure, here are your cases!"),
    ):
        returned = await result(invalid, invalid)
        assert returned["params"] == []
        assert returned["message"].startswith("No filter came of that.")


async def test_slack_gets_the_file_and_the_terminal_gets_a_command(henshin, gemini, slack):
    await henshin.start()
    case = await henshin.waiting(mail(subject="営業時間"))
    turn = call("export_cases", request="All as CSV"), filters({"format": "csv"}), text("Done.")
    gemini.script(*turn)
    asked = await slack.mention("All as CSV")
    (post,) = await eventually(lambda: [one for one in slack.thread(asked) if one.get("files")])
    file = slack.files[post["files"][0]["id"]]
    assert (file["name"], column("case", file["content"])) == ("cases.csv", [case.id])
    assert "Here it is." in shown(slack.thread(asked)[0])
    await eventually(lambda: "Done." in shown(slack.thread(asked)[-1]))

    slack.fail("files.getUploadURLExternal", "file_uploads_disabled")
    gemini.script(*turn)
    asked = await slack.mention("All as CSV")
    await eventually(lambda: any("file_uploads_disabled" in shown(one) for one in slack.thread(asked)))

    gemini.script(turn[0], filters({"state": "denied", "to_month": "2025-11"}), turn[2])
    ran = await henshin.cli("chat", stdin="Denied until November")
    assert "henshin export cases_denied_2025-11.xlsx --state denied --to-month 2025-11\n" in ran.out


async def test_denied_with_an_action_means_that_its_proposal_was_denied(henshin):
    await henshin.start()
    by_hand, other = [await henshin.waiting(mail(sender=f"{name}@example.org")) for name in "ab"]
    order = await henshin.waiting(mail("Where is my order A-1002?"))
    await henshin.give(by_hand, "denied", by_hand=True)
    escalated = await henshin.reaches(by_hand.id, "escalated", round=2)
    await henshin.give(escalated, "edited", answer=Answer(text="At ten."))
    await henshin.give(order, "denied")
    await henshin.give(other)
    refund = await henshin.reaches(await henshin.submit(mail("I want a refund.")), "escalated")
    await henshin.give(refund, "denied")
    await henshin.reaches(refund.id, "closed")

    async with Approver(henshin) as approver:
        await approver.sign_in()
        for action, wanted in (("send_opening_hours", [by_hand.id]), ("", [by_hand.id, order.id])):
            found = await approver.http.get(f"/export?format=csv&state=denied&action={action}")
            assert column("case", found.content) == wanted
