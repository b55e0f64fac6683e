import os
import subprocess
import sys

import pytest

from tests.support.harness import ROOT


def henshin(*arguments, cwd, **environment):
    clean = {
        name: value for name, value in os.environ.items() if not name.startswith(("HENSHIN_", "GEMINI_"))
    }
    command = [sys.executable, "-m", "henshin_cli", *arguments]
    return subprocess.run(command, cwd=cwd, env=clean | environment, capture_output=True, text=True)


@pytest.mark.timeout(400)
def test_the_demo_sends_and_traces_and_ignores_the_users_own_servers(tmp_path):
    ran = henshin("demo", "--check", cwd=tmp_path, HENSHIN_SMTP_URL="not a server")
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert "ok  each has one trace across the five services" in ran.stdout
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("arguments", "environment", "cause"),
    [
        (["up"], {}, "no playbook.toml in playbook. Run `henshin init playbook`"),
        (["serve", "executor"], {}, "HENSHIN_SMTP_URL is not set"),
        (["serve", "approval"], {}, "no signing key"),
        (["cases"], {"HENSHIN_NATS_URL": "localhost"}, "HENSHIN_NATS_URL is not valid"),
    ],
)
def test_a_users_mistake_is_named_without_a_traceback(tmp_path, arguments, environment, cause):
    ran = henshin(*arguments, cwd=tmp_path, **environment)
    assert ran.returncode == 1
    assert cause in ran.stderr
    assert "Traceback" not in ran.stderr


def test_help_imports_nothing_heavy():
    probe = "import sys, henshin_cli.main; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", probe], cwd=ROOT, text=True).split()
    assert {"pydantic", "nats", "rich", "httpx", "jinja2"}.isdisjoint(modules)
