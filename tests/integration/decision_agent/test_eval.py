import asyncio
import json

import pytest
from typer.testing import CliRunner

from henshin_cli.main import app
from henshin_cli.sample import SAMPLE
from henshin_contracts import Choice
from henshin_decision_agent.evaluation.report import Result, report
from tests.support.harness import ROOT
from tests.support.standins.gemini import Gemini, by_keywords, decide

MAILS = ROOT / "tests/support/sample_mails.csv"


def run(*arguments, **env):
    env = {"HENSHIN_PLAYBOOK": str(SAMPLE / "playbook"), "HENSHIN_MODEL": "local"} | env
    return CliRunner().invoke(app, ["eval", *map(str, arguments)], env=env)


def test_the_three_shares_follow_their_definitions():
    rows = [
        ("a", "a", "a"),
        ("a", "a", "escalate"),
        ("a", "b", "b"),
        ("escalate", "a", "escalate"),
        ("escalate", "a", "a"),
    ]
    results = [
        Result(line, expected, guess, Choice(action=chosen, reason=""))
        for line, (expected, guess, chosen) in enumerate(rows, 2)
    ]
    found = report("local", results)
    assert (found.n, found.accuracy, found.coverage, found.precision) == (5, 3 / 5, 3 / 5, 1 / 3)
    assert found.intervals["accuracy"] == pytest.approx((0.2307, 0.8824), abs=1e-4)
    assert found.actions["a"].precision == 1 / 2
    confusions = [(one.expected, one.chosen, one.lines) for one in found.confusions]
    assert confusions == [("a", "b", [4]), ("escalate", "a", [6])]


def test_the_sample_playbook_handles_whole_mails_as_people_type_them():
    ran = run(MAILS, "--json", "--min-precision", 0.9)
    found = json.loads(ran.stdout)
    assert ran.exit_code == 0
    assert all(found["actions"][name]["coverage"] >= 0.7 for name in found["actions"] if name != "escalate")
    assert f"Decided {found['n']} of {found['n']}" in ran.stderr


def test_the_playbooks_rules_apply_before_the_local_decider(tmp_path):
    file = tmp_path / "test.csv"
    rows = (f"{subject},What are your opening hours?,send_opening_hours" for subject in ("Hours", "Refund"))
    file.write_text("\n".join(("subject,text,action", *rows)))
    assert json.loads(run(file, "--json").stdout)["coverage"] == 0.5


def test_the_gate_fails_on_wrong_answers_and_on_none(tmp_path):
    examples = ("--examples", SAMPLE / "playbook/examples.csv", "--min-precision", 0.9)
    file = tmp_path / "test.csv"
    for row, reason in (("What are your opening hours?", "Precision is 0.0000"), ("zzz", "Nothing was")):
        file.write_text(f"Text;Action\n{row};No reply\n")
        ran = run(file, *examples, HENSHIN_PLAYBOOK=str(tmp_path))
        assert ran.exit_code == 1
        assert reason in ran.exception.reason
        assert "no_reply" in ran.stdout


async def test_a_remote_model_is_measured_with_its_drafts(tmp_path):
    file = tmp_path / "test.csv"
    file.write_text("text,action\nWhen are you open?,send_opening_hours\nIs it made of oak?,write_reply\n")
    async with Gemini() as gemini:
        gemini.otherwise = lambda request: (
            decide("write_reply")
            if "decide" in request.tools and "made of oak" in request.prompt
            else by_keywords(request)
        )
        ran = await asyncio.to_thread(run, file, "--json", **gemini.env)
    found = json.loads(ran.stdout)
    assert (found["decider"], found["precision"]) == (gemini.env["HENSHIN_MODEL"], 1)
    assert found["drafts"] == {"n": 1, "scores": {"grounding": 1, "language": 1}}
    assert found["usage"]["requests"] == len(gemini.requests)


async def test_a_models_failures_are_counted_apart_and_nothing_decided_fails(tmp_path):
    file = tmp_path / "test.csv"
    file.write_text("text,action\nWhen are you open?,send_opening_hours\nA wombat?,escalate\n")
    async with Gemini() as gemini:
        gemini.otherwise = lambda request: (
            decide("dance") if "wombat" in request.prompt else by_keywords(request)
        )
        partly = await asyncio.to_thread(run, file, "--json", **gemini.env)
        refused = await asyncio.to_thread(run, file, **gemini.env | {"GEMINI_API_KEY": "wrong"})
    found = json.loads(partly.stdout)
    assert (partly.exit_code, found["n"], found["failed"], found["coverage"]) == (0, 1, 1, 1)
    assert "no valid answer" in partly.stderr
    assert refused.exit_code == 1
    assert "Nothing was decided" in refused.exception.reason
    assert "refused the key" in refused.exception.reason
