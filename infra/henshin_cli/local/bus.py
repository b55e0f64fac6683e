"""Starts the nats-server of `henshin up`. For a real mailbox it has a password and syncs each write."""

import json
import secrets
import subprocess
from pathlib import Path

from henshin_cli.local import servers
from henshin_cli.local.programs import program
from henshin_runtime.settings import BUS_PASSWORD, BUS_USER, Environment


def has_real_mailbox(environment: Environment) -> bool:
    return any(
        name.endswith("_INBOX_URL") and value.startswith("imap") for name, value in environment.items()
    )


def knows_sync(version: str) -> bool:
    """Whether that nats-server has `sync_interval`."""
    return tuple(map(int, version.split(".")[:2])) >= (2, 10)


def store_syncs(data: Path) -> bool:
    """Whether the file system itself syncs each write to the local store."""
    return "S" in _run("lsattr", "-d", data / "nats").partition(" ")[0]


def start(data: Path, port: int, *, real: bool) -> tuple[servers.Process, str]:
    """Starts nats-server, and gives it with its URL.

    A store from before passwords gets none, since programs may rely on that.
    """
    store, password_file = data / "nats", data / BUS_PASSWORD
    data.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not store.exists():
        password_file.touch()
        store.mkdir(mode=0o700)
    if not real:
        return servers.nats(data, port), f"nats://{servers.HOST}:{port}"
    config, login = [], ""
    if password_file.exists():
        password = password_file.read_text().strip() or secrets.token_hex(24)
        _write_privately(password_file, password)
        config.append(f"authorization {{ user: {BUS_USER}, password: {json.dumps(password)} }}")
        login = f"{BUS_USER}:{password}@"
    if knows_sync(_run(program("nats-server"), "--version").rpartition("v")[2]):
        config.append("jetstream { sync_interval: always }")
    else:
        _run("chattr", "-R", "+S", store)
    _write_privately(data / "nats.conf", "\n".join(config))
    return servers.nats(data, port, "--config", data / "nats.conf"), f"nats://{login}{servers.HOST}:{port}"


def _write_privately(path: Path, text: str) -> None:
    path.touch()
    path.chmod(0o600)
    path.write_text(f"{text}\n")


def _run(*command: str | Path) -> str:
    """Runs a program and gives its output, which is empty where this system lacks the program."""
    try:
        return subprocess.run(command, capture_output=True, text=True).stdout.strip()
    except FileNotFoundError:
        return ""
