"""Writes what was learned as the files of a playbook."""

import csv
import io
import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import timedelta

from henshin_cli.learn.lessons import Lessons
from henshin_cli.learn.team import Team
from henshin_contracts import ESCALATE, NO_REPLY
from henshin_decision_agent.learning.boilerplate import Boilerplate, usual_boilerplate
from henshin_decision_agent.learning.examples import masked_questions
from henshin_decision_agent.learning.replies import addressee
from henshin_runtime.playbook.parts import template_path
from henshin_runtime.playbook.typed_templates import literal

APPROVER = "admin"

# More examples than these slow the decider's training and add little.
_MOST_EXAMPLES = defaultdict(lambda: 200, {ESCALATE: 2000, NO_REPLY: 300})
_JAPANESE_ADDRESS = "{{ sender.name ~ ' 様' if sender.name else 'お客様' }}"


def playbook_files(lessons: Lessons, team: Team, name: str) -> dict[str, str]:
    """The text of each file of the learned playbook, by path."""
    written = Counter(pair.language for pair in lessons.pairs)
    templated = {language for answer in lessons.actions for language in answer.texts}
    # A language that the team answers in is listed even without templates, so its mail gets no other's.
    languages = [
        language
        for place, (language, count) in enumerate(written.most_common())
        if place == 0 or language in templated or count >= 3
    ]
    lines = [
        "# Written by `henshin learn`. Check a change with `henshin playbook check`.",
        "",
        "[mailbox]",
        f"address = {_toml(team.address)}",
        f"name = {_toml(name)}",
        *([f"aliases = {_toml(team.aliases)}"] if team.aliases else []),
        f"languages = {_toml(languages)}",
        f"timezone = {_toml(_timezone(lessons))}",
    ]
    for language in languages:
        usual = usual_boilerplate([pair for pair in lessons.pairs if pair.language == language], name)
        lines.append(f"greeting.{language} = {_toml(_greeting(usual, language))}")
        lines.append(f"signature.{language} = {_toml(_signature(usual))}")
    for key, address in team.further.items():
        lines += ["", f"[mailboxes.{key}]", f"address = {_toml(address)}"]
    lines += ["", f"[approvers.{APPROVER}]", "edits_playbook = true", "", "[knowledge]", "documents = true"]
    files = {"examples.csv": _examples(lessons)}
    for answer in lessons.actions:
        lines += ["", f"[actions.{answer.name}]", f"description = {_toml(answer.description)}"]
        if len(answer.texts) < len(languages):
            lines.append(f"languages = {_toml(sorted(answer.texts))}")
        for language, text in answer.texts.items():
            template = "\n\n".join(("{{ greeting }}", literal(text), "{{ signature }}\n"))
            files[template_path(answer.name, 1, language)] = template
    return files | {"playbook.toml": "\n".join(lines) + "\n"}


def _toml(value: str | Sequence[str]) -> str:
    """Writes a TOML value. JSON's strings and lists are TOML's too, but for one control character."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "")


def _timezone(lessons: Lessons) -> str:
    """Guesses the team's zone. A mail's offset names one only where clocks never change."""
    offsets = Counter(pair.at.utcoffset() for pair in lessons.pairs)
    return "Asia/Tokyo" if offsets.most_common(1)[0][0] == timedelta(hours=9) else "UTC"


def _greeting(usual: Boilerplate, language: str) -> str:
    if language == "ja":
        address = _JAPANESE_ADDRESS
    elif language != "en":
        address = ""
    elif usual.salutation == "Dear":
        address = "Dear {{ sender.name or 'customer' }},"
    else:
        address = usual.salutation + "{{ ' ' ~ sender.first_name if sender.name }},"
    return f"{address}\n\n{literal(usual.opening)}".strip()


def _signature(usual: Boilerplate) -> str:
    lines = ("{{ mailbox.name }}" if line is None else literal(line) for line in usual.signature)
    return "\n\n".join(filter(None, (literal(usual.closing), "\n".join(lines))))


def _examples(lessons: Lessons) -> str:
    """The newest of each action. Mail that was worded alike and treated differently counts as most was."""
    asked = [
        (one.question, one.customer, " ".join((one.name, *(addressee(reply.text) for reply in one.replies))))
        for one in lessons.labels
    ]
    treated: dict[str, Counter[str]] = defaultdict(Counter)
    for text, label in reversed(list(zip(masked_questions(asked), lessons.labels.values(), strict=True))):
        if text:
            treated[text][label] += 1
    texts: dict[str, list[str]] = defaultdict(list)
    for text, labels in treated.items():
        texts[labels.most_common(1)[0][0]].append(text)
    file = io.StringIO()
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(("text", "action"))
    for action in (*(answer.name for answer in lessons.actions), NO_REPLY, ESCALATE):
        writer.writerows((text, action) for text in texts[action][: _MOST_EXAMPLES[action]])
    return file.getvalue()
