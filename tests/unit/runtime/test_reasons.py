import ast
import re
from pathlib import Path

import pytest

from henshin_approval.labels import explain
from henshin_contracts.transitions import TRANSITIONS, WITHDRAWAL_REASONS
from henshin_runtime.i18n import translate_reason
from henshin_runtime.i18n.catalogues import catalogue
from henshin_runtime.i18n.reasons import CONTEXT
from tests.support.harness import ROOT

FIELD = re.compile(r"\{[^}]*\}")


def sentences_in(path):
    """Whole sentences that the code can record, with 7 for each particular."""
    tree = ast.parse((ROOT / path).read_text())
    skipped = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    for node in ast.walk(tree):
        parts = node.values if isinstance(node, ast.JoinedStr) else [node]
        if isinstance(node, ast.JoinedStr | ast.Constant) and id(node) not in skipped:
            skipped |= set(map(id, parts))
            text = "".join(str(part.value) if isinstance(part, ast.Constant) else "7" for part in parts)
            if re.fullmatch(r"[A-Z].* .*\.", text) and not text.endswith("but 7."):
                yield text


def test_every_fixed_reason_of_a_state_a_rule_or_the_local_decider_has_japanese():
    agent = "services/henshin_decision_agent"
    reasons = [
        one for name in ("decide/decider", "local/decider") for one in sentences_in(f"{agent}/{name}.py")
    ]
    assert len(reasons) > 10
    reasons += [FIELD.sub("7", one.reason) for one in TRANSITIONS.values() if one.reason[-1] == "."]
    reasons += WITHDRAWAL_REASONS.values()
    assert [reason for reason in reasons if translate_reason(reason, "ja") == reason] == []


def test_every_released_reason_still_gets_its_own_japanese():
    """Journals hold these sentences, so no line of the list is ever changed or removed."""
    for english in Path(__file__).with_name("released_reasons.txt").read_text().splitlines():
        japanese = catalogue("ja").get(english, CONTEXT).string
        fields = {field[1:-1]: f"<{n}>" for n, field in enumerate(FIELD.findall(english))}
        assert translate_reason(english.format(**fields), "ja") == japanese.format(**fields)


@pytest.mark.parametrize(
    ("code", "reason", "japanese"),
    [
        ("escalated", "The mail is about a refund.", "返金に関するメールです。"),
        ("", "Denied by Mika Sato. Not {0} ours.", "却下されました（Mika Sato）。Not {0} ours."),
        (
            "",
            "No reply is proposed. The mail is like the playbook's examples of no_reply.",
            "返信不要と判断しました。no_reply の例文に似ています。",
        ),
        ("escalated", "They sound upset.", "担当者による回答が必要です。 (They sound upset.)"),
    ],
)
def test_particulars_and_other_people_s_words_are_kept(code, reason, japanese):
    assert (explain(code, reason, "ja"), explain(code, reason, "en")) == (japanese, reason)
