"""The manual names what exists, and nothing else."""

import re

import pytest
from typer.main import get_command

from henshin_cli.main import app
from henshin_contracts import Playbook
from tests.support.harness import ROOT

PAGES = {path: path.read_text() for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
MANUAL = "\n".join(PAGES.values())


def commands(group, path=()):
    for name, command in group.commands.items():
        yield " ".join((*path, name)), command
        if hasattr(command, "commands"):
            yield from commands(command, (*path, name))


COMMANDS = dict(commands(get_command(app)))


def flags(command):
    return {flag for one in command.params for flag in one.opts if flag.startswith("--")}


def anchors(text):
    return {
        re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in re.findall(r"(?m)^#+ (.+)", text)
    }


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", PAGES[page]):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target.read_text())):
            broken.append((path, anchor))
    assert broken == []


def test_the_readme_leads_to_every_page():
    readme = PAGES[ROOT / "README.md"]
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []


def test_the_manual_names_every_setting_and_no_other():
    files = (*ROOT.glob("services/**/*.py"), *ROOT.glob("infra/**/*.py"), ROOT / "docker-compose.yml")
    code = "\n".join(path.read_text() for path in files)
    named = r"HENSHIN_(?!SOURCE_|BILLING_)[A-Z_]*[A-Z]\b"
    settings = set(re.findall(named, code))
    for group in re.findall(r"\(Settings(?:Group)?\):\n((?:    .*\n|\n)+)", code):
        for name, rest in re.findall(r"(?m)^    (\w+): (.*(?:\n        .*)*)", group):
            alias = re.search(r'alias="(\w+)"', rest)
            assert not alias or alias[1] in MANUAL
            settings |= set() if alias else {f"HENSHIN_{name.upper()}"}
    assert set(re.findall(named, MANUAL)) == settings


def test_the_manual_names_every_command_and_flag():
    assert [name for name in COMMANDS if f"henshin {name}" not in MANUAL] == []
    written = set(re.findall(r"--[a-z-]+", MANUAL))
    assert [(name, flag) for name, one in COMMANDS.items() for flag in flags(one) - written] == []


def test_the_commands_in_the_manual_exist_with_their_flags():
    for name, rest in re.findall(r"(?m)(?:^|[` ])henshin ([a-z][a-z-]*)([^`\n#;]*)", MANUAL):
        command = COMMANDS.get(" ".join([name, *rest.split()[:1]])) or COMMANDS[name]
        assert set(re.findall(r"--[a-z-]+", rest)) <= flags(command) | {"--help"}, name


def test_the_manual_names_every_key_of_the_playbook():
    schema = Playbook.model_json_schema()
    keys = {key for section in (schema, *schema["$defs"].values()) for key in section.get("properties", ())}
    as_code = " ".join(re.findall(r"(?s)```.*?```|`[^`]+`", MANUAL))
    assert keys - set(re.findall(r"\w+", as_code)) == set()
