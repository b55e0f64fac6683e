"""Starts nats-server, Mailpit and Jaeger, with every listener on loopback."""

import ctypes
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from henshin_cli.local.programs import program
from henshin_runtime.errors import Misconfigured

HOST = "127.0.0.1"
_reserved: deque[socket.socket] = deque()


def is_free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True


def free_port(count: int = 1) -> int:
    """The first of `count` free ports in a row."""
    while True:
        first = 10_000 + int.from_bytes(os.urandom(2)) % 22_000
        if all(map(_reserve, range(first, first + count))):
            return first


def _reserve(port: int) -> bool:
    """Reserves a port.

    On Linux a bound socket that does not listen keeps others off a port, yet lets a server take it.
    """
    holder = socket.socket()
    try:
        holder.bind((HOST, port))
    except OSError:
        holder.close()
        return False
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    _reserved.append(holder)
    while len(_reserved) > (200 if sys.platform == "linux" else 0):
        _reserved.popleft().close()
    return True


def _end_with_parent() -> Callable[[], object] | None:
    """Has Linux end the child even if we are killed outright. The tie is to the starting thread."""
    if sys.platform != "linux" or threading.current_thread() is not threading.main_thread():
        return None
    set_parent_death_signal = 1
    return partial(ctypes.CDLL(None).prctl, set_parent_death_signal, int(signal.SIGTERM))


class Process:
    def __init__(
        self,
        name: str,
        command: Sequence[object],
        log: Path | None,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self.name = name
        self.log = log
        self._command = [str(part) for part in command]
        self._environment = environment
        self.start()

    def start(self) -> None:
        """Starts the child, with its output in the log file or else on our own standard error."""
        if self.log:
            self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("ab") if self.log else nullcontext(sys.stderr) as log:
            # A session of its own keeps Ctrl-C away, so that services can stop before their servers.
            self.child = subprocess.Popen(
                self._command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=self._environment,
                start_new_session=True,
                preexec_fn=_end_with_parent(),
            )

    def check_alive(self) -> None:
        if self.child.poll() is not None:
            if self.log is None:
                raise Misconfigured(f"{self.name} could not start, for the reason above.")
            last = "\n".join(self.log.read_text(errors="replace").splitlines()[-3:])
            raise Misconfigured(f"{self.name} stopped. The end of {self.log}:\n{last}")

    def wait_for(self, *ports: int) -> "Process":
        give_up = time.monotonic() + 60
        for port in ports:
            while True:
                self.check_alive()
                try:
                    socket.create_connection((HOST, port), 1).close()
                    break
                except OSError:
                    if time.monotonic() > give_up:
                        self.stop()
                        raise Misconfigured(
                            f"{self.name} did not open port {port}. See {self.log}."
                        ) from None
                    time.sleep(0.02)
        return self

    def stop(self) -> None:
        self.child.terminate()
        try:
            self.child.wait(30)
        except subprocess.TimeoutExpired:
            self.child.kill()
            self.child.wait()


def nats(data: Path, port: int, *options: object) -> Process:
    command = [program("nats-server"), "--jetstream", "--store_dir", data / "nats", *options]
    command += ["--addr", HOST, "--port", port]
    return Process("nats-server", command, data / "logs/nats.log").wait_for(port)


def mailpit(data: Path, name: str, smtp_port: int, http_port: int, *options: str) -> Process:
    data.mkdir(parents=True, exist_ok=True)
    command = [program("mailpit"), "--smtp", f"{HOST}:{smtp_port}", "--listen", f"{HOST}:{http_port}"]
    # By default Mailpit deletes all but the newest 500 mails.
    command += ["--database", data / f"{name}.db", "--max", "0", "--label", name]
    command += ["--disable-version-check", "--smtp-disable-rdns", *options]
    return Process(f"Mailpit ({name})", command, data / f"logs/{name}.log").wait_for(smtp_port, http_port)


def jaeger(data: Path, query_port: int, zipkin_port: int) -> Process:
    """Starts Jaeger.

    conda-forge's Jaeger is older than OTLP, so it takes spans as Zipkin JSON. It keeps them 30 days.
    """
    grpc = free_port()
    ports = {
        "query.http-server.host-port": query_port,
        "collector.zipkin.host-port": zipkin_port,
        "collector.grpc-server.host-port": grpc,
        "reporter.grpc.host-port": grpc,
    }
    for listener in ("admin.http", "collector.http-server", "http-server", "query.grpc-server"):
        ports[f"{listener}.host-port"] = free_port()
    for processor in ("jaeger-binary", "jaeger-compact", "zipkin-compact"):
        ports[f"processor.{processor}.server-host-port"] = free_port()
    command = [program("jaeger-all-in-one"), "--badger.ephemeral=false", "--badger.span-store-ttl=720h"]
    command += [f"--badger.directory-{part}={data / 'jaeger' / part}" for part in ("key", "value")]
    command += [f"--{flag}={HOST}:{port}" for flag, port in ports.items()]
    environment = {"JAEGER_DISABLED": "true", "SPAN_STORAGE_TYPE": "badger"}
    return Process("Jaeger", command, data / "logs/jaeger.log", environment).wait_for(query_port, zipkin_port)
