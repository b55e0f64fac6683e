"""Runs the five services as five processes, with a local server for each one that is not configured."""

import signal
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import httpx

from henshin_cli.bootstrap import set_up
from henshin_cli.local import bus, servers
from henshin_cli.local.servers import HOST, Process, free_port, is_free
from henshin_cli.playbook.bus_history import unchanged_folder_notice
from henshin_cli.playbook.folder import read_playbook
from henshin_cli.terminal import on_bus, say
from henshin_contracts import Snapshot
from henshin_contracts.subjects import SERVICES
from henshin_runtime.errors import Misconfigured, Refused
from henshin_runtime.mailboxes.server_settings import setting_name, with_own_server
from henshin_runtime.settings import Environment, Settings

_TRACING = (
    "OTEL_EXPORTER_OTLP_ENDPOINT",
    "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
    "OTEL_EXPORTER_ZIPKIN_ENDPOINT",
    "OTEL_TRACES_EXPORTER",
    "OTEL_SDK_DISABLED",
)


@dataclass
class Stack:
    environment: dict[str, str]
    pages: dict[str, str] = field(default_factory=dict)
    """What a person can open, by name."""
    inbox_port: int = 0
    processes: list[Process] = field(default_factory=list)

    def watch(self) -> None:
        """Starts again whatever stops, until interrupted."""
        while True:
            time.sleep(1)
            for process in self.processes:
                if process.child.poll() is not None:
                    say(
                        f"{process.name} stopped with status {process.child.returncode}; restarting.",
                        error=True,
                    )
                    process.start()


def _port(usual: int) -> int:
    return usual if is_free(usual) else free_port()


@contextmanager
def running(environment: Environment, *, log_files: bool, nats_port: int = 4222) -> Iterator[Stack]:
    """Starts the stack, and enters once it is ready. Leaving stops the services, then their servers."""
    stack = Stack({name: value for name, value in environment.items() if value})
    settings = Settings.read(environment)
    snapshot = read_playbook(settings.playbook)
    check_outbox(environment)
    if "HENSHIN_INBOX_URL" in stack.environment and "HENSHIN_SMTP_URL" not in stack.environment:
        say("HENSHIN_SMTP_URL is not set: replies stay in a local Mailpit and reach nobody.", error=True)
    ports = dict(zip(SERVICES, range(settings.http_port, settings.http_port + 5), strict=True))
    for name, port in ports.items():
        if not is_free(port):
            raise Misconfigured(
                f"Port {port}, for {name}, is in use. Stop what uses it, or set HENSHIN_HTTP_PORT to the "
                "first of five free ports."
            )
    stack.environment.setdefault("HENSHIN_PUBLIC_URL", f"http://{HOST}:{ports['ingest']}")
    stack.environment.setdefault("HENSHIN_CONSOLE_URL", f"http://{HOST}:{ports['approval']}")
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, _interrupt)
    with ExitStack() as stopping:
        for server in _servers(stack, settings.data, nats_port):
            stopping.callback(server.stop)
            stack.processes.append(server)
        say("Publishing the playbook, and starting the five services.", error=True)
        _set_up(stack.environment, snapshot)
        services = {}
        for name, port in ports.items():
            log = settings.data / f"logs/{name}.log" if log_files else None
            command = [sys.executable, "-m", "henshin_cli", "serve", name]
            services[port] = Process(name, command, log, stack.environment | {"HENSHIN_HTTP_PORT": str(port)})
            stopping.callback(services[port].stop)
        for service in services.values():
            # These run first, so that all five wind down side by side.
            stopping.callback(service.child.terminate)
        _wait_until_ready(services, HOST if settings.http_host in ("0.0.0.0", "::") else settings.http_host)
        stack.processes += services.values()
        yield stack


def _set_up(environment: Environment, snapshot: Snapshot) -> None:
    try:
        current = on_bus(lambda connected: set_up(connected, environment, snapshot), environment)
    except Refused as refused:
        if refused.code != "both_changed":
            raise
        # Stopping would take away the bus that `pull` needs.
        say(f"The folder was not published. {refused.reason}", error=True)
    else:
        if current != snapshot.digest:
            say(unchanged_folder_notice(current))


def check_outbox(environment: Environment) -> None:
    """Refuses to file copies in a real Sent folder while the replies only reach a local Mailpit."""
    for mailbox in with_own_server(environment, "SENT"):
        setting = setting_name("SENT", mailbox)
        sends = environment.get("HENSHIN_SMTP_URL") or environment.get(setting_name("SMTP", mailbox))
        if not sends and environment[setting].startswith("imap") and "copy=no" not in environment[setting]:
            raise Misconfigured(
                "HENSHIN_SMTP_URL is not set, so replies would reach nobody and still be filed in your Sent "
                f"folder. Set it, or add ?copy=no to {setting} for a trial."
            )


def _interrupt(*_: object) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # A second Ctrl-C must not cut the clean-up short and leave processes behind.
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def _servers(stack: Stack, data: Path, nats_port: int) -> Iterator[Process]:
    environment = stack.environment
    if "HENSHIN_NATS_URL" not in environment:
        if not is_free(nats_port):
            raise Misconfigured(
                f"Port {nats_port}, for nats-server, is in use. Is Henshin running already? Stop it, or "
                "set HENSHIN_NATS_URL for `henshin up` to use that server."
            )
        server, environment["HENSHIN_NATS_URL"] = bus.start(
            data, nats_port, real=bus.has_real_mailbox(environment)
        )
        yield server
    usual = _port if nats_port == 4222 else lambda _: free_port()
    if "HENSHIN_INBOX_URL" not in environment:
        stack.inbox_port, http = usual(1025), usual(8025)
        yield servers.mailpit(data, "inbox", stack.inbox_port, http)
        environment["HENSHIN_INBOX_URL"] = f"mailpit+http://{HOST}:{http}"
        stack.pages["Inbox"] = f"http://{HOST}:{http}"
    if "HENSHIN_SMTP_URL" not in environment:
        smtp, http = usual(1026), usual(8026)
        yield servers.mailpit(data, "outbox", smtp, http)
        environment["HENSHIN_SMTP_URL"] = f"smtp://{HOST}:{smtp}"
        environment.setdefault("HENSHIN_SENT_URL", f"mailpit+http://{HOST}:{http}")
        stack.pages["Sent mail"] = f"http://{HOST}:{http}"
    if environment.keys().isdisjoint(_TRACING):
        query, zipkin = usual(16686), usual(9411)
        yield servers.jaeger(data, query, zipkin)
        environment["OTEL_EXPORTER_ZIPKIN_ENDPOINT"] = f"http://{HOST}:{zipkin}/api/v2/spans"
        environment["HENSHIN_JAEGER_URL"] = stack.pages["Traces"] = f"http://{HOST}:{query}"


def _wait_until_ready(services: dict[int, Process], host: str) -> None:
    give_up = time.monotonic() + 180
    with httpx.Client(timeout=5, trust_env=False) as http:
        for port, service in services.items():
            while True:
                for any_service in services.values():
                    any_service.check_alive()
                try:
                    troubles = http.get(httpx.URL(scheme="http", host=host, port=port, path="/readyz")).json()
                    # A service that has started and has trouble outside reports that itself.
                    if "start" not in troubles["troubles"]:
                        break
                except httpx.TransportError:
                    troubles = "its port is closed"
                if time.monotonic() > give_up:
                    raise Misconfigured(f"{service.name} did not start: {troubles}")
                time.sleep(0.1)
